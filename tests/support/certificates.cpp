#include "support/certificates.hpp"

#include <stdexcept>
#include <vector>

#include "support/files.hpp"
#include "support/process.hpp"
#include "support/text.hpp"

namespace redlock::test {
namespace {

/// Self-signed if there is no `signer`.
KeyPair issue(const TempDir& directory, const std::string& name,
              const std::string& alternative_names, const KeyPair* signer) {
    KeyPair pair{directory.file(name + ".crt"), directory.file(name + ".key")};
    auto command =
        split("openssl req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256", ' ');
    command.insert(command.end(),
                   {"-subj", "/CN=" + name, "-out", pair.cert_file, "-keyout", pair.key_file,
                    "-addext", "subjectAltName=" + alternative_names});
    if (signer != nullptr) {
        command.insert(command.end(), {"-CA", signer->cert_file, "-CAkey", signer->key_file});
    }
    const auto result = run(command, {{}, true});
    if (result.status != 0) throw std::runtime_error{"openssl req failed: " + result.output};
    return pair;
}

Certificates issue_all(const TempDir& directory) {
    const std::string loopback = "DNS:localhost,IP:127.0.0.1";
    const auto authority = issue(directory, "authority", "DNS:authority.test", nullptr);
    return {authority, issue(directory, "server", loopback, &authority),
            issue(directory, "named", "DNS:redis.test", &authority),
            issue(directory, "client", "DNS:client.test", &authority),
            issue(directory, "stranger", loopback, nullptr)};
}

}  // namespace

const Certificates& certificates() {
    static const TempDir directory;
    static const Certificates issued = issue_all(directory);
    return issued;
}

bool tls_is_built() { return REDLOCK_TEST_TLS != 0; }

}  // namespace redlock::test
