#include "support/admin.hpp"

#include <hiredis/hiredis.h>
#include <sys/socket.h>
#include <sys/time.h>

#include "support/eventually.hpp"
#include "support/text.hpp"

namespace redlock::test {
namespace {

constexpr timeval link_timeout{patience.count() / 1000, 0};

Reply convert(const redisReply& raw) {
    Reply reply;
    if (raw.type == REDIS_REPLY_INTEGER) {
        reply.type = Reply::Type::integer;
        reply.integer = raw.integer;
    } else if (raw.type == REDIS_REPLY_ARRAY) {
        reply.type = Reply::Type::array;
        for (std::size_t i = 0; i < raw.elements; ++i) {
            reply.elements.push_back(convert(*raw.element[i]));
        }
    } else if (raw.type != REDIS_REPLY_NIL) {
        reply.type = raw.type == REDIS_REPLY_ERROR ? Reply::Type::error : Reply::Type::text;
        reply.text.assign(raw.str, raw.len);
    }
    return reply;
}

[[noreturn]] void fail(const std::string& cause) { throw LinkError{"admin connection: " + cause}; }

}  // namespace

std::vector<std::string> Reply::strings() const {
    std::vector<std::string> texts;
    texts.reserve(elements.size());
    for (const auto& element : elements) texts.push_back(element.text);
    return texts;
}

Admin::Admin(int port) : Admin{redisConnectWithTimeout("127.0.0.1", port, link_timeout)} {}

Admin::Admin(const std::string& socket_path)
    : Admin{redisConnectUnixWithTimeout(socket_path.c_str(), link_timeout)} {}

Admin::Admin(redisContext* context) : context_{context, redisFree} {
    if (context->err != 0 || redisSetTimeout(context, link_timeout) != REDIS_OK)
        fail(context->errstr);
}

Reply Admin::command(const Command& command) {
    auto reply = try_command(command);
    if (reply.is_error()) {
        throw std::runtime_error{join(command, " ").substr(0, 200) + ": " + reply.text};
    }
    return reply;
}

// Sent by hand, since hiredis would raise SIGPIPE on a closed connection.
Reply Admin::try_command(const Command& command) {
    auto request = "*" + std::to_string(command.size()) + "\r\n";
    for (const auto& word : command) {
        request += "$" + std::to_string(word.size()) + "\r\n" + word + "\r\n";
    }
    const auto sent = ::send(context_->fd, request.data(), request.size(), MSG_NOSIGNAL);
    if (sent != static_cast<ssize_t>(request.size())) fail("cannot send " + command.at(0));
    return receive();
}

Reply Admin::receive() {
    void* raw = nullptr;
    if (redisGetReply(context_.get(), &raw) != REDIS_OK) fail(context_->errstr);
    const std::unique_ptr<void, void (*)(void*)> owner{raw, freeReplyObject};
    return convert(*static_cast<redisReply*>(raw));
}

}  // namespace redlock::test
