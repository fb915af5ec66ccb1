#pragma once

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

struct redisContext;

namespace redlock::test {

using Command = std::vector<std::string>;

struct Reply {
    enum class Type { nil, integer, text, error, array };

    Type type = Type::nil;
    long long integer = 0;
    std::string text{};  ///< A string, a status or an error.
    std::vector<Reply> elements{};

    bool is_nil() const { return type == Type::nil; }
    bool is_error() const { return type == Type::error; }
    /// The text of each element.
    std::vector<std::string> strings() const;
};

struct LinkError : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/// A blocking connection that shares no code with the library, for looking at a server and
/// meddling with it. Throws `LinkError` when the link fails. Not thread-safe.
class Admin {
public:
    /// To a port on 127.0.0.1.
    explicit Admin(int port);
    explicit Admin(const std::string& socket_path);

    /// Throws on an error reply.
    Reply command(const Command& command);
    /// Returns an error reply as it is.
    Reply try_command(const Command& command);
    /// The next reply or pushed message, as after SUBSCRIBE.
    Reply receive();

private:
    explicit Admin(redisContext* context);

    std::unique_ptr<redisContext, void (*)(redisContext*)> context_;
};

}  // namespace redlock::test
