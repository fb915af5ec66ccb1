#include "baseline.hpp"

#include <random>
#include <stdexcept>
#include <thread>

#include "locks/scripts.hpp"

namespace bench {
namespace {

constexpr std::string_view compare_and_delete =
    "if redis.call('get', KEYS[1]) == ARGV[1] then return redis.call('del', KEYS[1]) end return 0";

constexpr std::string_view take_with_token = R"(
if not redis.call('set', KEYS[1], ARGV[1], 'nx', 'px', '30000') then return false end
local time = redis.call('time')
local now = time[1] * 1000000 + time[2]
local before = tonumber(redis.call('set', KEYS[2], string.format('%d', now), 'get')) or 0
if before < now then return now end
redis.call('set', KEYS[2], string.format('%d', before + 1))
return before + 1)";

using redlock::detail::scripts::mutex_acquire;
using redlock::detail::scripts::mutex_release;

constexpr std::string_view counter = "lock:~redlock~{3560}token";
constexpr std::string_view channel_stem = "lock:~redlock~wake:";
constexpr std::string_view some_owner =
    "redlock1 5f0c9a7e13d84b62a1c07e94d3b8f250:17 1767225600000 4121@web-1 -";
constexpr std::string_view some_waiter = "5f0c9a7e13d84b62a1c07e94d3b8f250:16.1 4121@web-1";

std::string random_stem() {
    std::random_device random;
    return std::to_string(random()) + '.' + std::to_string(random()) + ':';
}

}  // namespace

Connection::Connection(int port) : context_{redisConnect("127.0.0.1", port), redisFree} {
    if (!context_ || context_->err != 0) {
        throw std::runtime_error{"cannot connect to port " + std::to_string(port)};
    }
}

Connection::Reply Connection::call(std::initializer_list<std::string_view> words) {
    request_.assign("*").append(std::to_string(words.size())).append("\r\n");
    for (const auto word : words) {
        request_.append("$").append(std::to_string(word.size())).append("\r\n");
        request_.append(word).append("\r\n");
    }
    void* raw = nullptr;
    if (redisAppendFormattedCommand(context_.get(), request_.data(), request_.size()) != REDIS_OK ||
        redisGetReply(context_.get(), &raw) != REDIS_OK) {
        throw std::runtime_error{context_->errstr};
    }
    Reply reply{static_cast<redisReply*>(raw), freeReplyObject};
    if (reply->type == REDIS_REPLY_ERROR) throw std::runtime_error{reply->str};
    return reply;
}

BaselineLock::BaselineLock(int port, const std::string& name, bool with_token)
    : connection_{port},
      key_{"lock:" + name},
      script_{connection_.call({"SCRIPT", "LOAD", compare_and_delete})->str},
      token_script_{with_token ? connection_.call({"SCRIPT", "LOAD", take_with_token})->str : ""},
      owner_{random_stem()},
      stem_size_{owner_.size()} {}

bool BaselineLock::try_lock() {
    const auto reply =
        token_script_.empty()
            ? connection_.call({"SET", key_, owner_, "NX", "PX", "30000"})
            : connection_.call({"EVALSHA", token_script_, "2", key_, "token", owner_});
    return reply->type != REDIS_REPLY_NIL;
}

bool BaselineLock::try_lock_until(Clock::time_point end) {
    owner_.resize(stem_size_);
    owner_ += std::to_string(++serial_);
    while (!try_lock()) {
        if (Clock::now() >= end) return false;
        std::this_thread::sleep_for(std::chrono::milliseconds{1});
    }
    return true;
}

void BaselineLock::unlock() { connection_.call({"EVALSHA", script_, "1", key_, owner_}); }

ScriptsLock::ScriptsLock(int port, const std::string& name)
    : connection_{port},
      key_{"lock:" + name},
      queue_{"lock:~redlock~{1}queue:" + name},
      waiters_{"lock:~redlock~{1}waiters:" + name} {
    connection_.call({"SCRIPT", "LOAD", mutex_acquire.source});
    connection_.call({"SCRIPT", "LOAD", mutex_release.source});
}

bool ScriptsLock::try_lock_until(Clock::time_point /*end*/) {
    return connection_
               .call({"EVALSHA", mutex_acquire.sha1, "4", key_, queue_, waiters_, counter,
                      some_owner, channel_stem, "30000", "queue", some_waiter, "18"})
               ->type == REDIS_REPLY_INTEGER;
}

void ScriptsLock::unlock() {
    connection_.call({"EVALSHA", mutex_release.sha1, "4", key_, queue_, waiters_, counter,
                      some_owner, channel_stem});
}

}  // namespace bench
