#include <random>

#include <gtest/gtest.h>

#include "advice.hpp"
#include "duration.hpp"
#include "pasted.hpp"
#include "relay.hpp"
#include "text.hpp"
#include "text/utf8.hpp"

namespace redlock::cli {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;

TEST(Duration, IsReadAsPeopleTypeIt) {
    const std::vector<std::pair<std::string, std::chrono::milliseconds>> cases{
        {"0", 0ms},        {"10", 10s},
        {".5", 500ms},     {"1.1s", 1100ms},
        {"250MS", 250ms},  {" 10 s ", 10s},
        {"2min", 2min},    {"1h30m", 90min},
        {"1h 30m", 90min}, {"2 Hours", 2h},
        {"1d", 24h},       {"1 week", 168h},
        {"0.1ms", 1ms},    {"1m30s500ms", 90'500ms}};
    for (const auto& [text, duration] : cases) EXPECT_EQ(parse_duration(text), duration) << text;
}

TEST(Duration, NonsenseIsRefused) {
    for (const char* text :
         {"", " ", "s", "-1s", "1h30", "1,5s", "1.2.3s", ".", "1e3", "nan", "inf", "10x", "10 s s",
          "1 2", "0x10", "3661d", "99999999999999999999999d"}) {
        EXPECT_FALSE(parse_duration(text)) << text;
    }
}

TEST(Duration, IsPrintedShort) {
    EXPECT_EQ(format_duration(-5ms), "0ms");
    EXPECT_EQ(format_duration(999ms), "999ms");
    EXPECT_EQ(format_duration(59'999ms), "59.9s");
    EXPECT_EQ(format_duration(125s), "2m05s");
    EXPECT_EQ(format_duration(90min), "1h30m");
    EXPECT_EQ(format_duration(49h), "2d01h");
}

TEST(Text, ControlsAndBrokenUtf8AreEscaped) {
    EXPECT_EQ(printable("caf\xc3\xa9 \xf0\x9f\x94\x92"), "caf\xc3\xa9 \xf0\x9f\x94\x92");
    EXPECT_EQ(printable("\0\n\x1b[2J\x7f"s), R"(\x00\x0a\x1b[2J\x7f)");
    EXPECT_EQ(printable("\xc2\x9b"), R"(\xc2\x9b)") << "the one-character form of ESC [";
    EXPECT_EQ(printable("\xe2\x80\x8f"), R"(\xe2\x80\x8f)") << "a change of direction";
    EXPECT_EQ(printable("\xc0\xaf"), R"(\xc0\xaf)") << "overlong";
    EXPECT_EQ(printable("\xed\xa0\x80"), R"(\xed\xa0\x80)") << "a surrogate";
    EXPECT_EQ(printable("\xf4\x90\x80\x80"), R"(\xf4\x90\x80\x80)") << "beyond Unicode";
    EXPECT_EQ(printable("\xe2\x82"), R"(\xe2\x82)") << "cut short";
    EXPECT_EQ(json_string("\"\\\n\xc2\x9b\xff"), "\"\\\"\\\\\\u000a\\u009b\xef\xbf\xbd\"");
}

TEST(Text, AnyBytesComeOutAsUtf8WithoutControls) {
    std::mt19937 random{7};  // NOLINT(cert-msc32-c,cert-msc51-cpp): repeatable on purpose.
    for (int round = 0; round < 2000; ++round) {
        std::string bytes(random() % 8, '\0');
        for (char& byte : bytes) byte = static_cast<char>(random());
        for (const std::string& text : {printable(bytes), json_string(bytes)}) {
            ASSERT_EQ(utf8::repaired(text), text) << to_hex(bytes);
            for (const char byte : text) ASSERT_GE(static_cast<unsigned char>(byte), ' ');
        }
    }
}

TEST(Text, ColumnsLineUpByCharacters) {
    EXPECT_EQ(table({{"\xc3\xa9", "1", ""}, {"\t", "22", "x"}}), "\xc3\xa9     1\n\\x09  22  x\n");
}

TEST(Advice, ReplacesWholeNamesOutsideQuotes) {
    EXPECT_EQ(in_command_terms(
                  "lock \"min_replicas\": raise command_timeout. Check tls.ca_file, my_key_prefix"),
              "lock \"min_replicas\": raise --timeout. Check the URL's ca_file=, my_key_prefix");
    EXPECT_EQ(in_command_terms("give a password in sentinel_credentials"),
              "give a password in the URL's ?sentinel_user= and sentinel_password=");
}

TEST(Advice, TellsTheGraceOptionFromThePlainWord) {
    EXPECT_EQ(in_command_terms("grace is 5 ms. Raise grace, or set allow_eviction"),
              "--grace is 5 ms. Raise --grace, or set --allow-eviction");
    EXPECT_EQ(in_command_terms("it is in its grace; see ClientOptions::grace"),
              "it is in its grace; see --grace");
}

TEST(Pasted, PaddingAndOnePairOfQuotesComeOff) {
    for (const char* text : {"a b", " a b\t", "a b\r\n", "\"a b\"\r", "' a b '", "\u201ca b\u201d",
                             "\ufeffa b\u00a0\u200b"}) {
        EXPECT_EQ(unwrapped(text), "a b") << printable(text);
    }
    for (const char* text : {"", "\"", "\"a", "'a\"", R"("a" "b")"})
        EXPECT_EQ(unwrapped(text), text);
}

TEST(Pasted, OrdinaryNamesShowNoSignOfIt) {
    for (const char* text : {"", "shop:", "a b", "o'clock", "{a}:#1", "caf\u00e9", "build #7"}) {
        EXPECT_EQ(sign_of_pasting(text), std::nullopt) << text;
    }
}

TEST(SignalRelay, PassesEachSignalOnOnceUnlessEveryProcessHasIt) {
    using Receiver = Relay::Receiver;
    const Relay::Time start{};
    const Signal term{SIGTERM, 7};
    Relay relay;
    EXPECT_FALSE(relay.note(term, Receiver::holder, true, start));
    EXPECT_TRUE(relay.take_due(start).empty());
    EXPECT_TRUE(relay.note(term, Receiver::guard, true, start));
    EXPECT_FALSE(relay.next_due());

    // A stranger that signals both has found them by their program, and not the command.
    EXPECT_FALSE(relay.note(term, Receiver::guard, false, start));
    EXPECT_FALSE(relay.note(term, Receiver::holder, false, start));
    EXPECT_EQ(relay.take_due(start), std::vector{SIGTERM});

    const Relay::Time later = start + 2 * Relay::memory;
    relay.note(term, Receiver::holder, true, later);
    relay.note(term, Receiver::holder, true, later);
    EXPECT_EQ(relay.next_due(), later + Relay::twin_wait);
    EXPECT_EQ(relay.take_due(later + Relay::twin_wait), (std::vector{SIGTERM, SIGTERM}));
}

}  // namespace
}  // namespace redlock::cli
