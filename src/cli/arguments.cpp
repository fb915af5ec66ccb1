// The only file that includes CLI11, which is slow to compile.

#include "arguments.hpp"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <sstream>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include <redlock/error.hpp>

#include "duration.hpp"
#include "manual.hpp"
#include "pasted.hpp"
#include "status.hpp"
#include "text.hpp"

namespace redlock::cli {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds default_wait{10'000};

[[noreturn]] void refuse(const std::string& why) { throw Error{Errc::invalid_argument, why}; }

milliseconds to_duration(const std::string& option, const std::string& text) {
    const auto duration = parse_duration(unwrapped(text));
    if (!duration) refuse(option + " needs a duration such as 500ms, 10s or 1h30m, up to 10 years");
    return *duration;
}

int to_number(const std::string& option, const std::string& text, int low, int high) {
    const std::string digits = unwrapped(text);
    const char* const end = digits.data() + digits.size();
    int number = 0;
    const auto [stop, error] = std::from_chars(digits.data(), end, number);
    if (error != std::errc{} || stop != end || number < low || number > high) {
        refuse(option + " needs a whole number from " + std::to_string(low) + " to " +
               std::to_string(high));
    }
    return number;
}

/// The library checks a label too, but its message would repeat a misplaced password.
std::string to_holder(const std::string& text) {
    std::string label = unwrapped(text);
    const std::size_t at = label.find_first_not_of("0123456789");
    if (at == 0 || at >= label.size() - 1 || label[at] != '@' ||
        label.find(' ') != std::string::npos) {
        refuse("--holder needs a label as `redlock show` prints it, such as 4121@web-1/9c41e07b");
    }
    return label;
}

std::optional<std::string> from_environment(const char* name) {
    const char* const value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): no threads yet.
    return value != nullptr ? std::optional<std::string>{value} : std::nullopt;
}

std::vector<std::string> words_from_environment(const char* name) {
    std::istringstream text{unwrapped(from_environment(name).value_or(""))};
    std::vector<std::string> words;
    for (std::string word; text >> word;) words.push_back(unwrapped(word));
    return words;
}

std::vector<std::string> urls_from_environment() {
    std::vector<std::string> urls = words_from_environment("REDLOCK_URL");
    if (urls.empty()) refuse("no server is given: pass --url redis://HOST:PORT or set REDLOCK_URL");
    // Otherwise the halves of a password with a space in it would be reported as two bad URLs.
    for (const std::string& url : urls) {
        if (urls.size() > 1 && url.find("://") == std::string::npos) {
            refuse(
                "REDLOCK_URL has a space in it: give each URL of a quorum its redis:// or "
                "rediss://, and write "
                "a space within a URL as %20");
        }
    }
    return urls;
}

/// Not every `word://`: a lock may be named after a page or a repository, as `ssh://git@host/app`.
bool is_url(const std::string& word) {
    const std::string lowered = lower(unwrapped(word));
    const std::string scheme = lowered.substr(0, lowered.find("://"));
    return scheme != lowered &&
           (scheme.rfind("redis", 0) == 0 || scheme.rfind("valkey", 0) == 0 || scheme == "unix" ||
            scheme == "tcp" || scheme == "tls" || scheme == "ssl");
}

/// A lock may be named after a server, but not after its login. A pattern for such names has a *.
bool is_misplaced_url(const std::string& operand, Action action) {
    const std::string lowered = lower(operand);
    const auto has = [&lowered](const char* text) {
        return lowered.find(text) != std::string::npos;
    };
    if (has(",password=") || has(", password=")) return true;  // The form that Azure shows.
    return is_url(operand) &&
           (has("@") || has("password=") || (action == Action::list && !has("*")));
}

Usage describe(const CLI::App& command) {
    Usage usage{command.get_name(), command.get_description(), {}, {}};
    const CLI::App* const parent = command.get_parent();
    const auto common = parent ? parent->get_options() : std::vector<const CLI::Option*>{};
    for (const CLI::Option* option : command.get_options()) {
        // Newer versions of CLI11 list the parent's options too.
        if (std::find(common.begin(), common.end(), option) != common.end()) continue;
        const std::string value =
            option->get_items_expected_max() > 0 ? option->get_type_name() : "";
        (option->get_positional() ? usage.operands : usage.options)
            .push_back({option->get_name(), value, option->get_description()});
    }
    return usage;
}

/// Declares the command line, and fills `Arguments` from it. Every value reaches it as text,
/// because CLI11's own conversions quote what they refuse.
class Parser {
public:
    Parser() {
        app_.allow_extras()->fallthrough()->require_subcommand(0, 1);
        app_.option_defaults()->disable_flag_override();
        app_.set_version_flag("--version", "redlock " REDLOCK_VERSION,
                              "Print the version and exit");
        add_server_options();
        add_run();
        add_inspection();
        add(app_, "--generate", "FORMAT",
            "Print the man page or completions: man, bash, zsh or fish",
            [this](const std::string& format) { format_ = lower(unwrapped(format)); });
    }

    Arguments parse(std::vector<std::string> words) {
        const auto dashes = std::find(words.begin(), words.end(), "--");
        std::vector<std::string> tail(dashes == words.end() ? dashes : dashes + 1, words.end());
        words.erase(dashes, words.end());
        words = prepared(words);
        std::reverse(words.begin(), words.end());
        try {
            app_.parse(words);
        } catch (const CLI::Success& request) {
            std::ostringstream text;
            app_.exit(request, text, text);
            result_.action = Action::print_text;
            result_.text = text.str();
            return result_;
        } catch (const CLI::ParseError& error) {
            refuse(error.what());
        }
        if (format_) {
            result_.action = Action::print_text;
            result_.text = generate(*format_, describe_program());
            return result_;
        }
        refuse_extras();
        check_retries();
        check_permits();
        take_operands(std::move(tail));
        result_.urls_from_options = !result_.urls.empty();
        if (result_.urls.empty()) result_.urls = urls_from_environment();
        take_prefix();
        result_.run.outer_runs = words_from_environment("REDLOCK_HOLDERS");
        if (!result_.run.wait && !result_.run.is_job()) result_.run.wait = default_wait;
        return result_;
    }

private:
    using Setter = std::function<void(const std::string&)>;

    /// The words before "--", in a form that CLI11 cannot misread.
    [[nodiscard]] std::vector<std::string> prepared(const std::vector<std::string>& words) const {
        std::vector<std::string> result;
        for (const std::string& word : words) {
            const std::string last = result.empty() ? "" : result.back();
            const std::string bare{trim(word)};
            const bool is_option = bare.rfind("--", 0) == 0;
            const std::size_t equals = word.find('=');
            const auto is_named = [&bare](const CLI::App* app) { return app->get_name() == bare; };
            if (last == "--note" || last == "--prefix") {
                // Any text will do for these, so one that was left out would swallow an option.
                if (word.rfind("--", 0) == 0) refuse_missing_text(last);
                result.push_back(word);
            } else if (is_option && equals == word.size() - 1) {
                // CLI11 would take the word after an empty --prefix="$TEXT" for the value.
                result.insert(result.end(), {word.substr(0, equals), ""});
            } else {
                // In a script with CRLF line ends, the last word of a line has the CR.
                const bool is_keyword = is_option ? equals == std::string::npos
                                                  : !app_.get_subcommands(is_named).empty();
                result.push_back(is_keyword ? bare : word);
            }
        }
        return result;
    }

    [[noreturn]] static void refuse_missing_text(const std::string& option) {
        refuse(option + " needs a text; write " + option + "=TEXT for one that starts with --");
    }

    static CLI::Option* add(CLI::App& to, const std::string& name, const std::string& value_name,
                            const std::string& help, const Setter& set) {
        const auto set_each = [set](const CLI::results_t& values) {
            std::for_each(values.begin(), values.end(), set);
            return true;
        };
        return to.add_option(name, CLI::callback_t{set_each}, help)->type_name(value_name);
    }

    template <class Target>
    static CLI::Option* add_duration(CLI::App& to, const std::string& name, Target& target,
                                     const std::string& help) {
        return add(to, name, "TIME", help,
                   [name, &target](const std::string& text) { target = to_duration(name, text); });
    }

    static CLI::Option* add_flag(CLI::App& to, const std::string& name, bool& target,
                                 const std::string& help) {
        return to.add_flag_callback(
            name, [&target] { target = true; }, help);
    }

    CLI::App& add_action(Action action, const std::string& name, const std::string& help) {
        CLI::App& command = *app_.add_subcommand(name, help);
        command.footer("`redlock --help` lists the options that name the servers.");
        command.callback([this, action] { result_.action = action; });
        return command;
    }

    void add_operand(CLI::App& to, const std::string& name, const std::string& help) {
        add(to, name, "", help, [this](const std::string& text) { operand_ = text; });
    }

    void add_server_options() {
        ClientOptions& client = result_.client;
        add(app_, "--url", "URL", "The server; repeat it for a quorum (default: $REDLOCK_URL)",
            [this](const std::string& url) {
                result_.urls.push_back(unwrapped(url));
                if (result_.urls.back().empty()) refuse("--url is blank");
            })
            ->take_all();
        add(app_, "--prefix", "TEXT", "Starts every key (default: $REDLOCK_PREFIX, or lock:)",
            [this](const std::string& prefix) { prefix_ = prefix; });
        add_flag(app_, "--verbatim", verbatim_,
                 "Accept quotes, spaces and line ends around a name or prefix, as part of it");
        add_duration(app_, "--grace", client.grace,
                     "How long a restarted or promoted server grants nothing new (default: 5s)");
        add_flag(app_, "--allow-eviction", client.allow_eviction,
                 "Take locks even from a nearly full server that evicts keys");
        add_duration(app_, "--restart-guard", client.restart_guard,
                     "On a quorum, the longest lease of any client (default: 30s)");
        add(app_, "--min-replicas", "N", "Count a grant only once N replicas have it",
            [&client](const std::string& text) {
                client.min_replicas = to_number("--min-replicas", text, 0, 1000);
            });
        add(app_, "--timeout", "TIME", "For connecting and for each reply (default: 2s and 1s)",
            [&client](const std::string& text) {
                client.connect_timeout = client.command_timeout = to_duration("--timeout", text);
            });
    }

    void add_run() {
        RunOptions& run = result_.run;
        run.busy_status = status::busy;
        CLI::App& command =
            add_action(Action::run, "run", "Hold a lock while a command runs: NAME -- COMMAND...");
        add_operand(command, "NAME", "The lock; follow it with -- and the command");
        add(command, "--wait", "TIME",
            "How long to wait, or `forever` (default: 10s; a job waits only for an outage)",
            [&run](const std::string& text) {
                run.wait = lower(unwrapped(text)) == "forever" ? milliseconds::max()
                                                               : to_duration("--wait", text);
            });
        add_duration(command, "--lease", run.lock.lease,
                     "How long the lock outlives a crash (default: 30s)");
        add_flag(command, "--fair", run.lock.fair, "Wait in strict order of arrival");
        add(command, "--note", "TEXT", "Up to 256 bytes for others to read while the lock is held",
            [&run](const std::string& text) {
                run.lock.note = text.substr(0, text.find_last_not_of("\r\n") + 1);
            });
        auto* shared = add_flag(command, "--shared", run.shared, "Hold it with other readers");
        auto* permits =
            add(command, "--permits", "N", "Hold one of N permits", [&run](const std::string& n) {
                run.permits = static_cast<std::size_t>(to_number("--permits", n, 0, 1'000'000));
            })->excludes(shared);
        add(command, "--weight", "N", "Take N of the permits at once (default: 1)",
            [&run](const std::string& n) {
                run.weight = static_cast<std::size_t>(to_number("--weight", n, 1, 10'000));
            })
            ->needs(permits);
        add_flag(command, "--resizable", run.lock.resizable,
                 "Let others give another count of permits; a count of 0 pauses this run")
            ->needs(permits);
        auto* period =
            add_duration(command, "--once-per", run.period, "Run on one node in each period")
                ->excludes(shared, permits);
        add_duration(command, "--once-for", run.memory,
                     "Run on one node, and remember that for so long")
            ->excludes(shared, permits, period);
        add_flag(command, "--retry-crashed", run.retry_crashed,
                 "Let a job run again if its holder died");
        add_flag(command, "--retry-failed", run.retry_failed,
                 "Let a job run again if its status was not 0");
        add_duration(command, "--kill-after", run.kill_after,
                     "The longest time from SIGTERM to SIGKILL (default: 5s)");
        add(command, "--busy-status", "N", "The exit status when busy; 0 is silent (default: 75)",
            [&run](const std::string& text) {
                run.busy_status = to_number("--busy-status", text, 0, 255);
            });
    }

    void add_inspection() {
        CLI::App& list = add_action(Action::list, "list", "List the locks in use");
        add_operand(list, "PATTERN", "A Redis glob, such as 'job:*' (default: all)");
        add(list, "--holder", "LABEL", "Only the locks of this process or service",
            [this](const std::string& text) {
                result_.holder = unwrapped(text);
                if (result_.holder->empty()) refuse("--holder is blank");
            });
        CLI::App& show = add_action(Action::show, "show", "Show a lock's holders and waiters");
        add_operand(show, "NAME", "The lock");
        CLI::App& watch =
            add_action(Action::watch, "watch", "Print a lock's holders now and at each change");
        add_operand(watch, "NAME", "The lock");
        CLI::App& release = add_action(Action::release, "release", "Take a lock from its holders");
        add_operand(release, "NAME", "The lock");
        add_flag(release, "--force", forced_, "Needed: holders work on for up to 2 s");
        add(release, "--holder", "LABEL",
            "Take it from this process alone; safer, as the lock may have changed hands",
            [this](const std::string& text) { result_.holder = to_holder(text); });
        CLI::App& doctor =
            add_action(Action::doctor, "doctor", "Check that the servers are fit to keep locks");
        CLI::App& deadlocks =
            add_action(Action::deadlocks, "deadlocks", "Find processes that wait for each other");
        for (CLI::App* command : {&list, &show, &watch, &doctor, &deadlocks}) {
            add_flag(*command, "--json", result_.json, "Print JSON");
        }
    }

    [[nodiscard]] Program describe_program() const {
        Program program{REDLOCK_VERSION, describe(app_), {}};
        for (const CLI::App* command : app_.get_subcommands([](const CLI::App*) { return true; })) {
            program.subcommands.push_back(describe(*command));
        }
        return program;
    }

    void check_retries() const {
        const RunOptions& run = result_.run;
        if (run.is_job() || !(run.retry_crashed || run.retry_failed)) return;
        refuse(std::string{run.retry_crashed ? "--retry-crashed" : "--retry-failed"} +
               " requires --once-per or --once-for");
    }

    void check_permits() const {
        if (!result_.run.is_paused() || result_.run.lock.resizable) return;
        refuse("--permits needs a whole number from 1 to 1000000, or 0 with --resizable");
    }

    void refuse_extras() const {
        const std::vector<std::string> extras = app_.remaining(true);
        const auto commands = app_.get_subcommands();
        const std::string see_help = "; see redlock " +
                                     (commands.empty() ? "" : commands.front()->get_name() + " ") +
                                     "--help";
        if (result_.action != Action::run && std::any_of(extras.begin(), extras.end(), is_url) &&
            extras.front()[0] != '-') {
            refuse("put --url before each URL");
        }
        if (result_.action == Action::run && !extras.empty() && extras.front()[0] != '-') {
            refuse("put -- before the command: redlock run NAME -- COMMAND...");
        }
        for (const std::string& word : extras) {
            if (word.size() < 2 || word[0] != '-') continue;
            const auto end =
                word[1] == '-' ? word.find_first_not_of("-abcdefghijklmnopqrstuvwxyz") : 2;
            refuse("unknown option " + word.substr(0, end) + see_help);
        }
        if (result_.action == Action::print_text) {
            refuse(
                "name one of run, list, show, watch, release, doctor and deadlocks; see redlock "
                "--help");
        }
        if (!extras.empty()) refuse("too many arguments" + see_help);
    }

    /// A stray character in a part of the key would pick another lock.
    void check_key_part(const std::string& what, const std::string& text) const {
        const auto sign = sign_of_pasting(text);
        if (!sign || verbatim_) return;
        refuse(what + " has " + std::string{*sign} +
               ", and so would pick another lock; remove that, or pass --verbatim if it is meant");
    }

    void take_prefix() {
        const auto prefix = prefix_ ? prefix_ : from_environment("REDLOCK_PREFIX");
        if (!prefix) return;
        if (!prefix_ && unwrapped(*prefix).empty()) {
            refuse(
                "REDLOCK_PREFIX is set but blank; unset it for the default prefix, or pass "
                "--prefix '' for none");
        }
        check_key_part(prefix_ ? "--prefix" : "REDLOCK_PREFIX", *prefix);
        result_.client.key_prefix = *prefix;
    }

    /// `tail` is what follows "--". It may start with a name that looks like an option.
    void take_operands(std::vector<std::string> tail) {
        const Action action = result_.action;
        const bool running = action == Action::run;
        const bool names_lock = running ? tail.size() > 1 && tail[1] == "--" : !tail.empty();
        const bool takes_operand = action != Action::doctor && action != Action::deadlocks;
        if (!operand_ && names_lock && takes_operand) {
            operand_ = tail.front();
            tail.erase(tail.begin(), tail.begin() + (running ? 2 : 1));
        }
        if (running && (!operand_ || tail.empty())) {
            refuse("run needs a lock and a command: redlock run NAME -- COMMAND...");
        }
        if (!running && !tail.empty()) refuse("too many arguments; see redlock --help");
        if (!operand_ && action != Action::list && takes_operand) {
            refuse("the lock's NAME is missing");
        }
        if (operand_ && is_misplaced_url(*operand_, action)) {
            refuse("a URL stands where a lock's name should: put --url before it");
        }
        if (action == Action::release && !forced_) {
            refuse(
                "release needs --force: the holder works on, unaware, for up to 2 s. "
                "Use redlock release --force --holder LABEL NAME");
        }
        if (operand_) {
            const bool listing = action == Action::list;
            const std::string what = listing ? "the PATTERN" : "the lock's name";
            if (operand_->empty()) refuse(what + " is empty");
            check_key_part(what, *operand_);
            (listing ? result_.pattern : result_.name) = *operand_;
        }
        result_.run.command = std::move(tail);
    }

    CLI::App app_{"Run commands under Redis locks, and see who holds them.", "redlock"};
    Arguments result_;
    std::optional<std::string> operand_;
    std::optional<std::string> prefix_;
    std::optional<std::string> format_;
    bool forced_ = false;
    bool verbatim_ = false;
};

}  // namespace

Arguments parse_arguments(std::vector<std::string> words) {
    return Parser{}.parse(std::move(words));
}

}  // namespace redlock::cli
