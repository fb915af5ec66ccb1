#include "redis/request.hpp"

#include <array>
#include <charconv>

namespace redlock::detail {
namespace {

void append_header(std::string& wire, char type, std::size_t size) {
    std::array<char, 24> header{type};
    char* end = std::to_chars(&header[1], &header[21], size).ptr;
    *end++ = '\r';
    *end++ = '\n';
    wire.append(header.data(), static_cast<std::size_t>(end - header.data()));
}

void append_word(std::string& wire, std::string_view word) {
    append_header(wire, '$', word.size());
    wire += word;
    wire += "\r\n";
}

}  // namespace

Request::Request(Words command) {
    for (const std::string_view word : command) add(word);
}

Request::Request(const Script& script, Words keys, Words arguments)
    : script_{&script}, key_count_{keys.size()} {
    constexpr std::size_t framing = 10;
    std::size_t size = 0;
    for (const Words& words : {keys, arguments}) {
        for (const std::string_view word : words) size += word.size() + framing;
    }
    words_.reserve(size);
    for (const std::string_view key : keys) {
        add(key);
        if (word_count_ == 1) first_key_end_ = words_.size();
    }
    keys_end_ = words_.size();
    for (const std::string_view argument : arguments) add(argument);
}

void Request::add(std::string_view argument) {
    append_word(words_, argument);
    ++word_count_;
}

Request Request::with_first_key() const {
    Request request = *this;
    request.words_.erase(first_key_end_, keys_end_ - first_key_end_);
    request.word_count_ -= key_count_ - 1;
    request.key_count_ = 1;
    request.keys_end_ = first_key_end_;
    request.first_key_suffices = false;
    return request;
}

void Request::encode(std::string& wire, bool script_cached) const {
    append_header(wire, '*', word_count_ + (script_ != nullptr ? 3 : 0));
    if (script_ != nullptr) {
        append_word(wire, script_cached ? "EVALSHA" : "EVAL");
        append_word(wire, script_cached ? script_->sha1 : script_->source);
        append_word(wire, std::to_string(key_count_));
    }
    wire += words_;
}

}  // namespace redlock::detail
