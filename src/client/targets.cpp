#include "client/targets.hpp"

#include <algorithm>

#include "client/validation.hpp"
#include "locks/kinds.hpp"

namespace redlock::detail {

void sort_unique(std::vector<std::string>& names) {
    std::sort(names.begin(), names.end());
    names.erase(std::unique(names.begin(), names.end()), names.end());
}

Handle handle_for(const std::shared_ptr<Core>& core, LockSpec unnamed, std::string_view name,
                  std::shared_ptr<void> pool_keeper) {
    check_name(name);
    check_options(unnamed, *core);
    return Access::handle({core,
                           {named(std::move(unnamed), core->options().key_prefix, name)},
                           std::move(pool_keeper)});
}

Handle handle_for_all(const std::shared_ptr<Core>& core, const LockOptions& options,
                      std::vector<std::string> names) {
    sort_unique(names);
    check_count("the number of names", names.size(), 1000);
    LockSpec unnamed = mutex_spec(options);
    check_options(unnamed, *core);
    unnamed.part = names.size() > 1;
    Target target{core, {}};
    for (const std::string& name : names) {
        check_name(name);
        target.specs.push_back(named(unnamed, core->options().key_prefix, name));
    }
    return Access::handle(std::move(target));
}

}  // namespace redlock::detail
