#include "io/tls.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <sys/stat.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <thread>

#include <redlock/error.hpp>

#include "io/text.hpp"
#include "io/time.hpp"

namespace redlock::detail {
namespace {

/// Covers every call of OpenSSL. If the host has OpenSSL free its tables at exit, a client's
/// threads may still be running. The clean-up then waits for the calls under way, and none follows.
class InUse {
public:
    InUse() = default;
    InUse(const InUse&) = delete;
    InUse& operator=(const InUse&) = delete;
    ~InUse() { --users; }

    bool allowed() const noexcept { return allowed_; }
    void require() const {
        if (!allowed_) throw Error{Errc::tls, "OpenSSL has shut down, as the program is exiting"};
    }

    // The wait is limited, because a forked child inherits the count without the threads.
    static void shut_down() {
        ended = true;
        for (int waited = 0; users > 0 && waited < 5000; ++waited) std::this_thread::sleep_for(1ms);
    }

private:
    static inline std::atomic<int> users{0};
    static inline std::atomic<bool> ended{false};
    bool allowed_ = (++users, !ended);
};

template <class Object, void (*Free)(Object*)>
struct Freer {
    void operator()(Object* object) const {
        if (const InUse openssl; openssl.allowed()) Free(object);
    }
};

/// Empties OpenSSL's error queue too, which belongs to the thread and so perhaps to the host.
[[noreturn]] void fail(const std::string& what, const std::string& mend) {
    const unsigned long code = ERR_get_error();
    if (ERR_GET_REASON(code) == ERR_GET_REASON(ERR_R_MALLOC_FAILURE)) {
        ERR_clear_error();
        throw std::bad_alloc{};
    }
    const char* reason = ERR_reason_error_string(code);
    const std::string cause = ERR_GET_LIB(code) == ERR_LIB_SYS
                                  ? std::generic_category().message(ERR_GET_REASON(code))
                              : reason != nullptr ? reason
                                                  : "no reason given";
    ERR_clear_error();
    throw Error{Errc::tls, what + " (" + cause + "); " + mend};
}

class Session final : public TlsSession {
public:
    Session(SSL_CTX* context, const std::string& name) : ssl_{SSL_new(context)} {
        if (!ssl_) throw std::bad_alloc{};
        SSL_set_bio(ssl_.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
        if (incoming() == nullptr || outgoing() == nullptr) throw std::bad_alloc{};
        SSL_set_connect_state(ssl_.get());
        if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl_.get()), name.c_str()) == 1) return;
        SSL_set_hostflags(ssl_.get(), X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
        if (X509_VERIFY_PARAM_set1_host(SSL_get0_param(ssl_.get()), name.c_str(), 0) != 1 ||
            SSL_set_tlsext_host_name(ssl_.get(), name.c_str()) != 1) {
            fail("cannot use the name " + quote(name), "check tls.server_name");
        }
    }

    std::string decrypt(std::string_view received) override {
        const InUse openssl;
        openssl.require();
        ERR_clear_error();
        const auto size = static_cast<int>(received.size());
        if (BIO_write(incoming(), received.data(), size) != size) throw std::bad_alloc{};
        std::string plain;
        // Peeking decrypts one record, whose size is then known.
        char first = 0;
        int result = 0;
        while ((result = SSL_peek(ssl_.get(), &first, 1)) > 0) {
            const int record = SSL_pending(ssl_.get());
            check(SSL_read(ssl_.get(), grow(plain, record), record));
        }
        check(result);
        return plain;
    }

    void encrypt(std::string& plain, std::string& wire) override {
        const InUse openssl;
        openssl.require();
        ERR_clear_error();
        if (SSL_is_init_finished(ssl_.get()) == 0) check(SSL_do_handshake(ssl_.get()));
        if (SSL_is_init_finished(ssl_.get()) != 0 && !plain.empty()) {
            std::size_t written = 0;
            check(SSL_write_ex(ssl_.get(), plain.data(), plain.size(), &written));
            plain.erase(0, written);
        }
        const auto size = static_cast<int>(BIO_ctrl_pending(outgoing()));
        if (size > 0) BIO_read(outgoing(), grow(wire, size), size);
    }

private:
    BIO* incoming() const { return SSL_get_rbio(ssl_.get()); }
    BIO* outgoing() const { return SSL_get_wbio(ssl_.get()); }

    /// Returns the new room at the end of `text`.
    static char* grow(std::string& text, int size) {
        text.resize(text.size() + static_cast<std::size_t>(size));
        return text.data() + text.size() - size;
    }

    void check(int result) const {
        const int status = SSL_get_error(ssl_.get(), result);
        // After a closing alert, the end of the stream follows and is reported as such.
        if (status == SSL_ERROR_NONE || status == SSL_ERROR_WANT_READ ||
            status == SSL_ERROR_ZERO_RETURN) {
            return;
        }
        const long verdict = SSL_get_verify_result(ssl_.get());
        if (verdict != X509_V_OK && SSL_get_verify_mode(ssl_.get()) != SSL_VERIFY_NONE) {
            fail(std::string{"its certificate was refused: "} +
                     X509_verify_cert_error_string(verdict),
                 "check tls.ca_file and tls.server_name");
        }
        fail("TLS failed",
             "check that the port speaks TLS, and set tls.cert_file if the server wants a client "
             "certificate");
    }

    std::unique_ptr<SSL, Freer<SSL, SSL_free>> ssl_;
};

/// Changes when a file is written or replaced, or a link is pointed at another.
using FileVersion = std::array<std::int64_t, 4>;
using FileVersions = std::array<FileVersion, 3>;

FileVersion version_of(const char* path) {
    struct stat file {};
    // A pipe can be read only once.
    if (::stat(path, &file) != 0 || !S_ISREG(file.st_mode)) return {};
#ifdef __APPLE__
    const timespec changed = file.st_ctimespec;
#else
    const timespec changed = file.st_ctim;
#endif
    return {static_cast<std::int64_t>(file.st_ino), file.st_size, changed.tv_sec, changed.tv_nsec};
}

FileVersions versions_of(const TlsOptions& options) {
    const char* trust = options.ca_file.c_str();
    if (options.ca_file.empty()) trust = std::getenv(X509_get_default_cert_file_env());
    return {version_of(trust != nullptr ? trust : X509_get_default_cert_file()),
            version_of(options.cert_file.c_str()), version_of(options.key_file.c_str())};
}

class Context final : public TlsContext {
public:
    Context(const TlsOptions& options, const FileVersions& files)
        : context_{SSL_CTX_new(TLS_client_method())}, name_{options.server_name}, files_{files} {
        SSL_CTX* context = context_.get();
        if (context == nullptr) fail("cannot start TLS", "check OpenSSL's configuration");
        // The host's OpenSSL configuration may ask for more.
        if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION) {
            SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
        }
        SSL_CTX_set_verify(context, options.verify ? SSL_VERIFY_PEER : SSL_VERIFY_NONE, nullptr);
        // Otherwise OpenSSL asks on the terminal for an encrypted key's passphrase.
        SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return 0; });

        if (options.ca_file.empty()) {
            if (options.verify) SSL_CTX_set_default_verify_paths(context);
        } else if (SSL_CTX_load_verify_locations(context, options.ca_file.c_str(), nullptr) != 1) {
            fail("cannot load " + quote(options.ca_file), "check tls.ca_file");
        }
        if (options.cert_file.empty()) return;
        if (SSL_CTX_use_certificate_chain_file(context, options.cert_file.c_str()) != 1) {
            fail("cannot load " + quote(options.cert_file), "check tls.cert_file");
        }
        const std::string& key = options.key_file.empty() ? options.cert_file : options.key_file;
        // Loading compares a key only with a certificate of its own type, such as RSA.
        if (SSL_CTX_use_PrivateKey_file(context, key.c_str(), SSL_FILETYPE_PEM) != 1 ||
            SSL_CTX_check_private_key(context) != 1) {
            fail("cannot load a key from " + quote(key), "check tls.key_file");
        }
    }

    std::unique_ptr<TlsSession> open(const std::string& host) const override {
        const InUse openssl;
        openssl.require();
        // A final dot is for the resolver. Neither SNI nor a certificate has it.
        std::string name = name_.empty() ? host : name_;
        if (name.size() > 1 && name.back() == '.') name.pop_back();
        return std::make_unique<Session>(context_.get(), name);
    }

    const FileVersions& files() const { return files_; }

private:
    std::unique_ptr<SSL_CTX, Freer<SSL_CTX, SSL_CTX_free>> context_;
    std::string name_;
    FileVersions files_;
};

}  // namespace

bool TlsContext::supported() { return true; }

// Version 4 no longer cleans up at exit.
void TlsContext::prepare_for_exit() {
#if OPENSSL_VERSION_NUMBER < 0x40000000L
    // The flag counts only if the host has not used OpenSSL yet. Then a static client can release
    // its locks however late it is destroyed.
    [[maybe_unused]] static const bool prepared =
        OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, nullptr) == 1 &&
        OPENSSL_atexit(InUse::shut_down) == 1;
#endif
}

std::shared_ptr<TlsContext> TlsContext::load(const TlsOptions& options,
                                             const std::shared_ptr<TlsContext>& previous) {
    const InUse openssl;
    openssl.require();
    // At the thread's end OpenSSL would do this itself, with no protection against a clean-up at
    // exit.
    const std::unique_ptr<const InUse, void (*)(const InUse*)> thread_state{
        &openssl, [](const InUse*) { OPENSSL_thread_stop(); }};
    const FileVersions files = versions_of(options);
    if (previous && static_cast<const Context&>(*previous).files() == files) return previous;
    try {
        return std::make_shared<Context>(options, files);
    } catch (const Error&) {
        // The files may be halfway through a replacement, or the program may have dropped its right
        // to read them.
        if (previous) return previous;
        throw;
    }
}

}  // namespace redlock::detail
