#include "redis/tls.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <array>

#include <redlock/error.hpp>

#include "redis/text.hpp"

namespace redlock::detail {
namespace {

constexpr int chunk_size = 16 * 1024;

/// Empties OpenSSL's error queue too, which belongs to the thread and so perhaps to the host.
[[noreturn]] void fail(const std::string& what, const std::string& mend) {
    const unsigned long code = ERR_get_error();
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
    Session(SSL_CTX* context, const std::string& name) : ssl_{SSL_new(context), SSL_free} {
        if (!ssl_) fail("cannot start TLS", "check the process's memory");
        SSL_set_bio(ssl_.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
        SSL_set_connect_state(ssl_.get());
        if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl_.get()), name.c_str()) == 1) return;
        SSL_set_hostflags(ssl_.get(), X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
        if (SSL_set1_host(ssl_.get(), name.c_str()) != 1 ||
            SSL_set_tlsext_host_name(ssl_.get(), name.c_str()) != 1) {
            fail("cannot use the name " + quote(name), "check tls.server_name");
        }
    }

    std::string decrypt(std::string_view received) override {
        ERR_clear_error();
        BIO_write(SSL_get_rbio(ssl_.get()), received.data(), static_cast<int>(received.size()));
        std::string plain;
        std::array<char, chunk_size> chunk;
        int size = 0;
        while ((size = SSL_read(ssl_.get(), chunk.data(), chunk_size)) > 0) {
            plain.append(chunk.data(), static_cast<std::size_t>(size));
        }
        check(size);
        return plain;
    }

    void encrypt(std::string& plain, std::string& wire) override {
        ERR_clear_error();
        if (SSL_is_init_finished(ssl_.get()) == 0) check(SSL_do_handshake(ssl_.get()));
        if (SSL_is_init_finished(ssl_.get()) != 0 && !plain.empty()) {
            std::size_t written = 0;
            check(SSL_write_ex(ssl_.get(), plain.data(), plain.size(), &written));
            plain.erase(0, written);
        }
        std::array<char, chunk_size> chunk;
        int size = 0;
        while ((size = BIO_read(SSL_get_wbio(ssl_.get()), chunk.data(), chunk_size)) > 0) {
            wire.append(chunk.data(), static_cast<std::size_t>(size));
        }
    }

private:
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

    std::unique_ptr<SSL, decltype(&SSL_free)> ssl_;
};

class Context final : public TlsContext {
public:
    explicit Context(const TlsOptions& options)
        : context_{SSL_CTX_new(TLS_client_method()), SSL_CTX_free}, name_{options.server_name} {
        SSL_CTX* context = context_.get();
        if (context == nullptr) fail("cannot start TLS", "check OpenSSL's configuration");
        SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
        SSL_CTX_set_verify(context, options.verify ? SSL_VERIFY_PEER : SSL_VERIFY_NONE, nullptr);
        // Otherwise OpenSSL asks on the terminal for an encrypted key's passphrase.
        SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return 0; });

        if (options.ca_file.empty()) {
            SSL_CTX_set_default_verify_paths(context);
        } else if (SSL_CTX_load_verify_locations(context, options.ca_file.c_str(), nullptr) != 1) {
            fail("cannot load " + quote(options.ca_file), "check tls.ca_file");
        }
        if (options.cert_file.empty()) return;
        if (SSL_CTX_use_certificate_chain_file(context, options.cert_file.c_str()) != 1) {
            fail("cannot load " + quote(options.cert_file), "check tls.cert_file");
        }
        const std::string& key = options.key_file.empty() ? options.cert_file : options.key_file;
        if (SSL_CTX_use_PrivateKey_file(context, key.c_str(), SSL_FILETYPE_PEM) != 1) {
            fail("cannot load a key from " + quote(key), "check tls.key_file");
        }
    }

    std::unique_ptr<TlsSession> open(const std::string& host) const override {
        return std::make_unique<Session>(context_.get(), name_.empty() ? host : name_);
    }

private:
    std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> context_;
    std::string name_;
};

}  // namespace

bool TlsContext::supported() { return true; }

std::shared_ptr<TlsContext> TlsContext::load(const TlsOptions& options) {
    return std::make_shared<Context>(options);
}

}  // namespace redlock::detail
