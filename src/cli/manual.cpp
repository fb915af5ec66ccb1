#include "manual.hpp"

#include <redlock/error.hpp>

#include "text.hpp"

namespace redlock::cli {
namespace {

using Items = std::vector<Usage::Item>;

constexpr std::string_view man_ending = R"man(.SH TIMES
A TIME is written like 500ms, 1.5s, 1h30m or 1d.
A bare number is seconds.
.SH ENVIRONMENT
.TP
.B REDLOCK_URL
The server, or the servers of a quorum with spaces between them.
Other users cannot read a password here, as they briefly can in an option.
.TP
.B REDLOCK_PREFIX
The text that starts every key. It must not be blank.
.TP
.B REDLOCK_HOLDERS
Set for the command, so that a run within it does not wait for its own parent.
.TP
.BR REDLOCK_NAME ", " REDLOCK_TOKEN ", " REDLOCK_PERIOD
Set for the command: its lock, its fencing token, and the start of its period in Unix seconds.
.SH EXIT STATUS
.B watch
exits with 0 at SIGTERM or SIGHUP, or when its reader has gone.
.B run
exits with the command's status if it held the lock from start to end.
Otherwise:
.IP 1
doctor found an error, deadlocks found one, or release found no hold, or none of the holder that it was given.
.IP 64
A bad option, name or URL.
.IP 69
Redis is unavailable, or refused the command.
.IP 71
The system refused a process, socket or memory.
.IP 74
The output could not be written.
.IP 75
The lock is busy, or the job has had its run.
.IP 76
The peer is not Redis.
.IP 77
The login, a right or a certificate was refused.
.IP 78
The server is not what the URL says, or clients disagree about the lock.
.IP 79
The lock was lost before the command ended.
.IP "126, 127"
The command cannot be executed, or was not found.
.SH EXAMPLES
.EX
redlock run backup \-\- ./backup.sh
redlock run \-\-once\-per 1h \-\-busy\-status 0 report \-\- send\-report
redlock watch \-\-json backup
redlock release \-\-force \-\-holder 4121@web\-1/9c41e07b backup
.EE
.SH SEE ALSO
.BR flock (1),
.BR crontab (5)
)man";

std::string escaped(std::string_view text, std::string_view special) {
    std::string result;
    for (const char character : text) {
        if (special.find(character) != std::string_view::npos) result += '\\';
        result += character;
    }
    return result;
}

std::string man_items(const Items& items) {
    std::string text;
    for (const auto& [name, value, help] : items) {
        text.append(".TP\n\\fB").append(escaped(name, "-")).append("\\fR");
        if (!value.empty()) text.append(" \\fI").append(value).append("\\fR");
        text.append("\n").append(escaped(help, "-`")).append(".\n");
    }
    return text;
}

std::string man_page(const Program& program) {
    std::string page = R"(.TH REDLOCK 1 "" "redlock )" + program.version + "\"\n";
    page += ".SH NAME\nredlock \\- " + program.common.help + "\n.SH SYNOPSIS\n.nf\n";
    for (const Usage& command : program.subcommands) {
        page += "\\fBredlock " + command.name + "\\fR [\\fIOPTIONS\\fR]";
        for (const auto& operand : command.operands) {
            const std::string word = "\\fI" + operand.name + "\\fR";
            page += command.name == "list" ? " [" + word + "]" : " " + word;
        }
        page += command.name == "run" ? " \\-\\- \\fICOMMAND\\fR...\n" : "\n";
    }
    page += ".fi\n.SH OPTIONS\nThese go before or after the subcommand.\n" +
            man_items(program.common.options) + ".SH SUBCOMMANDS\n";
    for (const Usage& command : program.subcommands) {
        page += ".SS " + command.name + "\n" + escaped(command.help, "-") + "\n" +
                man_items(command.operands) + man_items(command.options);
    }
    return page.append(man_ending);
}

std::string names_of(const Items& options) {
    std::vector<std::string> names;
    for (const auto& option : options) names.push_back(option.name);
    return joined(names, " ");
}

// bash splits "--wait=1s" and a URL into several words, so a subcommand is known by its name alone.
std::string bash_completions(const Program& program) {
    std::vector<std::string> commands;
    std::vector<std::string> take_values;
    std::string cases;
    const auto note_values = [&take_values](const Usage& usage) {
        for (const auto& option : usage.options) {
            if (!option.value.empty()) take_values.push_back(option.name);
        }
    };
    note_values(program.common);
    for (const Usage& command : program.subcommands) {
        commands.push_back(command.name);
        note_values(command);
        cases += "        " + command.name +
                 ") [[ $own ]] || own=" + shell_word(names_of(command.options)) + " ;;\n";
    }
    return R"sh(_redlock() {
    local i own='' words current=${COMP_WORDS[COMP_CWORD]}
    COMPREPLY=()
    for ((i = 1; i < COMP_CWORD; i++)); do
        case ${COMP_WORDS[i]} in
        --)
            ((i + 1 == COMP_CWORD)) && mapfile -t COMPREPLY < <(compgen -c -- "$current")
            return 0 ;;
        )sh" +
           joined(take_values, "|") + ") ((++i == COMP_CWORD)) && return 0 ;;\n" + cases +
           R"sh(        esac
    done
    if [[ $current == -* ]]; then
        words="$own )sh" +
           names_of(program.common.options) + R"sh("
    elif [[ ! $own ]]; then
        words=)sh" +
           shell_word(joined(commands, " ")) + R"sh(
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}
complete -o default -F _redlock redlock
)sh";
}

std::string zsh_options(const Items& options) {
    std::string text;
    for (const auto& [name, value, help] : options) {
        std::string spec = (name == "--url" ? "*" : "") + name;
        spec.append(value.empty() ? "[" : "=[").append(escaped(help, "[]:")).append("]");
        if (!value.empty()) spec.append(":").append(value).append(": ");
        text.append("\n        ").append(shell_word(spec));
    }
    return text;
}

std::string zsh_completions(const Program& program) {
    std::string commands;
    std::string cases;
    for (const Usage& command : program.subcommands) {
        commands += "\n        " + shell_word(command.name + ":" + command.help);
        cases += command.name + ") own=(" + zsh_options(command.options) + ") ;;\n";
    }
    return "#compdef redlock\nlocal -a own common=(" + zsh_options(program.common.options) +
           ")\nlocal -a subcommands=(" + commands + R"sh()
local curcontext=$curcontext state state_descr line
local -A opt_args
local -i dashes=${words[(i)--]}
if ((dashes < CURRENT)); then
    shift $dashes words
    ((CURRENT -= dashes))
    _normal
    return
fi
_arguments -C $common '1: :{_describe subcommand subcommands}' '*:: :->rest' && return
[[ $state == rest ]] || return 1
case $words[1] in
)sh" + cases +
           R"sh(esac
_arguments $own ${common:#--help*} '1:name: '
)sh";
}

std::string fish_options(const std::string& condition, const Items& options) {
    std::string text;
    for (const auto& [name, value, help] : options) {
        text.append("complete -c redlock -n ").append(shell_word(condition));
        text.append(" -l ").append(name.substr(2)).append(value.empty() ? "" : " -x");
        text.append(" -d ").append(shell_word(help)).append("\n");
    }
    return text;
}

std::string fish_completions(const Program& program) {
    const std::string ours = "not contains -- -- (commandline -opc)";
    std::vector<std::string> names;
    names.reserve(program.subcommands.size());
    for (const Usage& command : program.subcommands) names.push_back(command.name);
    const std::string first = ours + "; and not __fish_seen_subcommand_from " + joined(names, " ");

    std::string text = "complete -c redlock -f -n " + shell_word(ours) + "\n" +
                       "complete -c redlock -n 'test (commandline -opc)[-1] = --' -a "
                       "'(__fish_complete_command)'\n" +
                       fish_options(ours, program.common.options);
    for (const Usage& command : program.subcommands) {
        text += "complete -c redlock -n " + shell_word(first) + " -a " + command.name + " -d " +
                shell_word(command.help) + "\n" +
                fish_options(ours + "; and __fish_seen_subcommand_from " + command.name,
                             command.options);
    }
    return text;
}

}  // namespace

std::string generate(std::string_view format, const Program& program) {
    if (format == "man") return man_page(program);
    if (format == "bash") return bash_completions(program);
    if (format == "zsh") return zsh_completions(program);
    if (format == "fish") return fish_completions(program);
    throw Error{Errc::invalid_argument, "--generate needs one of man, bash, zsh and fish"};
}

}  // namespace redlock::cli
