#include "verification/sim/scripts.hpp"

#include "deployment/life_check.hpp"
#include "io/text.hpp"
#include "locks/kinds.hpp"

namespace redlock::sim {
namespace {

model::Interpreter& interpreter() {
    static model::Interpreter shared;
    return shared;
}

}  // namespace

Program::Program(std::string_view source) : script_{interpreter().compile(source)} {}

Reply Program::run(Store& store, const Words& command) const {
    return run([&store](const Words& called) { return store.run(called); }, command);
}

Reply Program::run(const model::Interpreter::Commands& commands, const Words& command) const {
    return interpreter().run(script_, command, commands);
}

const std::vector<LockScript>& lock_scripts() {
    using namespace detail;
    static const std::vector<LockScript> all = [] {
        std::vector<LockScript> scripts;
        const auto add = [&scripts](const std::string& name, const Script& script) {
            scripts.push_back({name, script, Program{script.source}});
        };
        for (const LockSpec& spec : {mutex_spec({}), recursive_spec({}), reader_spec({}),
                                     period_spec({}, {}, {}), once_spec({}, {}, {})}) {
            const Kind::Scripts& kind = spec.kind->scripts;
            const std::string name{kind.name};
            add(name + "_acquire", kind.acquire);
            add(name + "_renew", kind.renew);
            add(name + "_fence", kind.fence);
            add(name + "_release", kind.release);
            add(name + "_places", kind.places);
            add(name + "_succeed", kind.succeed);
            add(name + "_reclaim", kind.reclaim);
        }
        static const LifeScript life{ClientOptions{}, 0};
        add("life", *life.request({})->script());
        return scripts;
    }();
    return all;
}

std::string show(const Reply& reply) {
    if (reply.type == Reply::Type::nil) return "nil";
    if (reply.type == Reply::Type::integer) return std::to_string(reply.integer);
    if (reply.type != Reply::Type::array) return detail::quote(reply.text);
    std::string items;
    for (const Reply& item : reply.items) items += (items.empty() ? "" : " ") + show(item);
    return '[' + items + ']';
}

}  // namespace redlock::sim
