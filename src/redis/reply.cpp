#include "redis/reply.hpp"

// A hiredis that is built in the same project offers the first name, and an installed one the
// second. The system may have another version under the second, so the order matters.
#if __has_include(<hiredis.h>)
#include <hiredis.h>
#else
#include <hiredis/hiredis.h>
#endif

#include <array>
#include <new>

#include <redlock/error.hpp>

namespace redlock::detail {
namespace {

using Reader = std::unique_ptr<redisReader, decltype(&redisReaderFree)>;

Reader stock_reader() {
    Reader reader{redisReaderCreate(), redisReaderFree};
    if (!reader) throw std::bad_alloc{};
    return reader;
}

const redisReplyObjectFunctions& stock_functions() {
    static const redisReplyObjectFunctions functions = *stock_reader()->fn;
    return functions;
}

/// hiredis allocates an array from the count in its header, and nests without limit.
redisReplyObjectFunctions* capped_functions() {
    static redisReplyObjectFunctions functions = [] {
        redisReplyObjectFunctions capped = stock_functions();
        // The type of `count` differs between versions of hiredis.
        capped.createArray = [](const redisReadTask* task, auto count) -> void* {
            std::size_t& items = *static_cast<std::size_t*>(task->privdata);
            items += static_cast<std::size_t>(count);
            int depth = 1;
            for (const redisReadTask* up = task->parent; up != nullptr; up = up->parent) ++depth;
            if (depth > ReplyParser::max_depth) items = SIZE_MAX;
            if (items > ReplyParser::max_items) return nullptr;
            return stock_functions().createArray(task, count);
        };
        return capped;
    }();
    return &functions;
}

/// False for the types of RESP3, which only newer versions of hiredis would let through.
bool convert(const redisReply& raw, Reply& reply) {
    switch (raw.type) {
        case REDIS_REPLY_NIL: return true;
        case REDIS_REPLY_INTEGER:
            reply.type = Reply::Type::integer;
            reply.integer = raw.integer;
            return true;
        case REDIS_REPLY_STRING:
        case REDIS_REPLY_STATUS:
        case REDIS_REPLY_ERROR:
            reply.type = raw.type == REDIS_REPLY_ERROR ? Reply::Type::error : Reply::Type::text;
            reply.text.assign(raw.str, raw.len);
            return true;
        case REDIS_REPLY_ARRAY:
            reply.type = Reply::Type::array;
            reply.items.resize(raw.elements);
            for (std::size_t i = 0; i < raw.elements; ++i) {
                if (!convert(*raw.element[i], reply.items[i])) return false;
            }
            return true;
        default: return false;
    }
}

}  // namespace

const Reply& Reply::operator[](std::size_t index) const {
    // Never destroyed: the I/O thread may still be running while the program exits.
    alignas(Reply) static std::array<char, sizeof(Reply)> room;
    static const auto* const nil = new (room.data()) Reply;
    return index < items.size() ? items[index] : *nil;
}

// The layouts changed in 1.0, which also added RESP3. Only calls that did not change are used here.
void ReplyParser::check_hiredis() {
    static const bool reads_resp3 = [] {
        const Reader reader = stock_reader();
        void* reply = nullptr;
        if (redisReaderFeed(reader.get(), "_\r\n", 3) != REDIS_OK) throw std::bad_alloc{};
        const bool read = redisReaderGetReply(reader.get(), &reply) == REDIS_OK;
        if (read) freeReplyObject(reply);
        if (reader->err == REDIS_ERR_OOM) throw std::bad_alloc{};
        return read;
    }();
    if (reads_resp3 == (HIREDIS_MAJOR >= 1)) return;
    throw Error{Errc::misconfigured, std::string{"redlock was compiled with hiredis "} +
                                         (reads_resp3 ? "0.x, but this program runs with 1.x"
                                                      : "1.x, but this program runs with 0.x") +
                                         "; build redlock with the hiredis that the program links"};
}

ReplyParser::ReplyParser() : reader_{redisReaderCreateWithFunctions(capped_functions())} {
    if (reader_ == nullptr) throw std::bad_alloc{};
    reader_->privdata = &items_;
}

ReplyParser::~ReplyParser() { redisReaderFree(reader_); }

void ReplyParser::feed(std::string_view bytes) {
    bytes_ += bytes.size();
    if (broken_ || redisReaderFeed(reader_, bytes.data(), bytes.size()) == REDIS_OK) return;
    throw std::bad_alloc{};
}

std::optional<Reply> ReplyParser::next() {
    void* raw = nullptr;
    broken_ = broken_ || redisReaderGetReply(reader_, &raw) != REDIS_OK;
    // hiredis takes an array that was refused for its size for a failed allocation.
    if (reader_->err == REDIS_ERR_OOM && items_ <= max_items) throw std::bad_alloc{};
    // What the reader has not consumed yet belongs to later replies, if this one is whole.
    const std::size_t unread = raw == nullptr ? 0 : reader_->len - reader_->pos;
    const std::unique_ptr<void, decltype(&freeReplyObject)> owned{raw, freeReplyObject};
    broken_ = broken_ || bytes_ - unread > max_bytes;
    if (broken_ || raw == nullptr) return std::nullopt;
    bytes_ = unread;
    items_ = 0;
    Reply reply;
    broken_ = !convert(*static_cast<const redisReply*>(raw), reply);
    if (broken_) return std::nullopt;
    return reply;
}

}  // namespace redlock::detail
