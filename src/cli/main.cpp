#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <exception>

#include <redlock/error.hpp>

#include "advice.hpp"
#include "arguments.hpp"
#include "report.hpp"
#include "run.hpp"
#include "status.hpp"
#include "text.hpp"
#include "watch.hpp"

namespace redlock::cli {
namespace {

int print(const std::string& text) {
    if (std::fputs(text.c_str(), stdout) >= 0 && std::fflush(stdout) == 0) return status::ok;
    tell("cannot write to standard output");
    return status::output_failed;
}

template <class Report>
int print(const Report& report, const Arguments& arguments) {
    return print(arguments.json ? to_json(report) : to_table(report));
}

int release_from(const std::string& holder, const Arguments& arguments) {
    const Client client = arguments.make_client();
    if (client.force_release_holder(arguments.name, holder)) {
        return print(printable("released " + arguments.name + " from " + holder) +
                     ", which finds out within 2 s\n");
    }
    std::string news = "released nothing: " + arguments.name + " is not held by " + holder;
    try {
        const std::string state = obstacle(client.inspect(arguments.name));
        news += "; it is " + (state.empty() ? "free" : state);
    } catch (const Error&) {
        // The outcome is known, and stands without the detail.
    }
    tell(news);
    return status::negative;
}

int release(const Arguments& arguments) {
    if (arguments.holder) return release_from(*arguments.holder, arguments);
    if (!arguments.make_client().force_release(arguments.name)) {
        tell(arguments.name + " is not held");
        return status::negative;
    }
    return print("released " + printable(arguments.name) + "; its holder finds out within 2 s\n");
}

int doctor(const Arguments& arguments) {
    std::vector<Finding> findings = arguments.make_client().diagnose();
    for (Finding& finding : findings) {
        finding.message = in_command_terms(finding.message);
        finding.mend = in_command_terms(finding.mend);
    }
    const bool unfit = std::any_of(findings.begin(), findings.end(), [](const Finding& finding) {
        return finding.severity == Severity::error;
    });
    const int printed = print(findings, arguments);
    return printed == status::ok && unfit ? status::negative : printed;
}

int list(const Arguments& arguments) {
    std::vector<LockInfo> locks = arguments.make_client().list(arguments.pattern);
    if (!arguments.holder) return print(locks, arguments);
    const auto is_wanted = [&wanted = *arguments.holder](const HolderInfo& holder) {
        return holder.service == wanted || lower(holder.label) == lower(wanted);
    };
    std::vector<LockInfo> theirs;
    for (LockInfo& lock : locks) {
        // The table names a lock's first holder.
        auto& holders = lock.holders;
        if (std::stable_partition(holders.begin(), holders.end(), is_wanted) != holders.begin())
            theirs.push_back(std::move(lock));
    }
    return print(theirs, arguments);
}

int deadlocks(const Arguments& arguments) {
    const DeadlockReport report{arguments.make_client().deadlocks(), arguments.client.key_prefix,
                                arguments.urls_from_options};
    const int printed = print(report, arguments);
    return printed == status::ok && !report.cycles.empty() ? status::negative : printed;
}

int perform(const Arguments& arguments, char** argv) {
    switch (arguments.action) {
        case Action::run: return run(arguments, argv);
        case Action::list: return list(arguments);
        case Action::show: return print(arguments.make_client().inspect(arguments.name), arguments);
        case Action::watch: return watch(arguments);
        case Action::release: return release(arguments);
        case Action::doctor: return doctor(arguments);
        case Action::deadlocks: return deadlocks(arguments);
        case Action::print_text: break;
    }
    return print(arguments.text);
}

int status_for(Errc error) {
    switch (error) {
        case Errc::invalid_argument: return status::usage;
        case Errc::unavailable:
        case Errc::server: return status::unavailable;
        case Errc::protocol: return status::not_redis;
        case Errc::auth:
        case Errc::tls: return status::denied;
        case Errc::misconfigured:
        case Errc::conflict: return status::misconfigured;
        case Errc::lost: return status::lost;
        default: return status::system_error;
    }
}

/// Keeps a socket from taking the number of a closed standard stream, and so getting its text. A
/// write to the stand-in fails, and a command that is run finds the stream closed.
void reserve_standard_streams() {
    int descriptor = 0;
    do {
        descriptor = open("/dev/null", O_RDONLY | O_CLOEXEC);
    } while (descriptor >= 0 && descriptor <= STDERR_FILENO);
    close(descriptor);
}

/// Returns the command line without the program's name. Then overwrites each URL in `argv`, where
/// every user of the host can read it. All of it goes, since a password has many places in a URL.
std::vector<std::string> take_words(int argc, char** argv) {
    std::vector<std::string> words{argv + std::min(argc, 1), argv + argc};
    constexpr std::string_view joined_option = "--url=";
    for (std::size_t i = 0; i < words.size(); ++i) {
        char* const word = argv[i + 1];
        char* const end = word + words[i].size();
        if (i > 0 && trim(words[i - 1]) == "--url") {
            std::fill(word, end, 'x');
        } else if (words[i].rfind(joined_option, 0) == 0) {
            std::fill(word + joined_option.size(), end, 'x');
        }
    }
    return words;
}

}  // namespace
}  // namespace redlock::cli

int main(int argc, char** argv) {
    namespace cli = redlock::cli;
    cli::reserve_standard_streams();
    try {
        return cli::perform(cli::parse_arguments(cli::take_words(argc, argv)), argv);
    } catch (const redlock::Error& error) {
        cli::tell(cli::in_command_terms(error.what()));
        return cli::status_for(error.errc());
    } catch (const std::exception& error) {
        cli::tell(error.what());
        return cli::status::system_error;
    }
}
