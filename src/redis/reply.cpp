#include "redis/reply.hpp"

#include <hiredis/hiredis.h>

#include <new>

namespace redlock::detail {
namespace {

const redisReplyObjectFunctions& stock_functions() {
    static const redisReplyObjectFunctions functions = [] {
        const std::unique_ptr<redisReader, decltype(&redisReaderFree)> reader{redisReaderCreate(),
                                                                              redisReaderFree};
        if (!reader) throw std::bad_alloc{};
        return *reader->fn;
    }();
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
            if (items > ReplyParser::max_items || depth > ReplyParser::max_depth) return nullptr;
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
    static const auto* const nil = new Reply;
    return index < items.size() ? items[index] : *nil;
}

ReplyParser::ReplyParser() : reader_{redisReaderCreateWithFunctions(capped_functions())} {
    if (reader_ == nullptr) throw std::bad_alloc{};
    reader_->privdata = &items_;
}

ReplyParser::~ReplyParser() { redisReaderFree(reader_); }

void ReplyParser::feed(std::string_view bytes) {
    bytes_ += bytes.size();
    broken_ = broken_ || bytes_ > max_bytes ||
              redisReaderFeed(reader_, bytes.data(), bytes.size()) != REDIS_OK;
}

std::optional<Reply> ReplyParser::next() {
    void* raw = nullptr;
    broken_ = broken_ || redisReaderGetReply(reader_, &raw) != REDIS_OK;
    if (raw == nullptr) return std::nullopt;
    const std::unique_ptr<void, decltype(&freeReplyObject)> owned{raw, freeReplyObject};
    bytes_ = items_ = 0;
    Reply reply;
    broken_ = !convert(*static_cast<const redisReply*>(raw), reply);
    if (broken_) return std::nullopt;
    return reply;
}

}  // namespace redlock::detail
