#include "redis/request.hpp"

#include <algorithm>
#include <charconv>

#include "io/text.hpp"

namespace redlock::detail {
namespace {

/// The most bytes that a header and a line end add to a word.
constexpr std::size_t framing = 25;

/// Writes RESP into room made for it beforehand, which is several times quicker than appending.
class Writer {
public:
    Writer(std::string& text, std::size_t room) : text_{text} {
        text.resize(text.size() + room);
        next_ = text.data() + text.size() - room;
    }
    Writer(const Writer&) = delete;
    Writer& operator=(const Writer&) = delete;
    ~Writer() { text_.resize(size()); }

    std::size_t size() const { return static_cast<std::size_t>(next_ - text_.data()); }
    void bytes(std::string_view bytes) { next_ = std::copy(bytes.begin(), bytes.end(), next_); }
    void header(char type, std::size_t count) {
        *next_++ = type;
        next_ = std::to_chars(next_, next_ + 20, count).ptr;
        bytes("\r\n");
    }
    void word(std::string_view word) {
        header('$', word.size());
        bytes(word);
        bytes("\r\n");
    }

private:
    std::string& text_;
    char* next_;
};

/// Removes the first of some words that a `Writer` has encoded, and returns it.
std::string_view take_word(std::string_view& words) {
    const auto size = to_integer(take_until(words, '\r').substr(1)).value_or(0);
    const std::string_view word = words.substr(1, static_cast<std::size_t>(size));
    words.remove_prefix(word.size() + 3);
    return word;
}

}  // namespace

Request::Request(Words command) {
    for (const std::string_view word : command) add(word);
}

Request::Request(const Script& script, Words keys, Words arguments)
    : script_{&script}, word_count_{keys.size() + arguments.size()}, key_count_{keys.size()} {
    std::size_t room = 0;
    for (const Words& words : {keys, arguments}) {
        for (const std::string_view word : words) room += word.size() + framing;
    }
    Writer writer{words_, room};
    for (const std::string_view key : keys) writer.word(key);
    for (const std::string_view argument : arguments) writer.word(argument);
}

void Request::add(std::string_view argument) {
    Writer{words_, argument.size() + framing}.word(argument);
    ++word_count_;
}

std::string_view Request::name() const {
    if (script_ != nullptr) return "EVAL";
    std::string_view rest = words_;
    return take_word(rest);
}

std::size_t Request::offset_after(std::size_t count) const {
    std::string_view rest = words_;
    for (; count > 0; --count) take_word(rest);
    return words_.size() - rest.size();
}

std::string_view Request::first_key() const {
    std::string_view rest = words_;
    return take_word(rest);
}

Request Request::with_keys(std::size_t count) const {
    Request request = *this;
    const std::size_t kept = offset_after(count);
    request.words_.erase(kept, offset_after(key_count_) - kept);
    request.word_count_ -= key_count_ - count;
    request.key_count_ = count;
    request.first_key_suffices = first_key_suffices && count > 1;
    request.last_key_grants = false;
    return request;
}

Request Request::with_argument(std::size_t position, std::string_view value) const {
    Request request = *this;
    const std::size_t before = key_count_ + position - 1;
    request.word_count_ = std::min(word_count_, before);
    request.words_.resize(offset_after(request.word_count_));
    if (value.empty()) return request;
    while (request.word_count_ < before) request.add({});
    request.add(value);
    return request;
}

void Request::encode(std::string& wire, bool script_cached) const {
    const std::string_view script = script_ == nullptr ? ""
                                    : script_cached    ? script_->sha1
                                                       : script_->source;
    Writer writer{wire, 5 * framing + script.size() + words_.size()};
    writer.header('*', word_count_ + (script_ != nullptr ? 3 : 0));
    if (script_ != nullptr) {
        writer.word(script_cached ? "EVALSHA" : "EVAL");
        writer.word(script);
        writer.word(std::to_string(key_count_));
    }
    writer.bytes(words_);
}

}  // namespace redlock::detail
