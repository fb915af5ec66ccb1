// Call a function that takes a lock while holding that same lock.

#include <iostream>
#include <mutex>
#include <string_view>

#include "example.hpp"

namespace {

void add_item(const redlock::Client& client, std::string_view item) {
    auto cart = client.recursive_mutex("cart:7");
    const std::lock_guard guard{cart};
    std::cout << "added " << item << " under token " << cart.lease().token() << '\n';
}

// One hold around both items, so that nobody sees half a bundle. Re-entry needs no round trip.
void add_bundle(const redlock::Client& client) {
    auto cart = client.recursive_mutex("cart:7");
    const std::lock_guard guard{cart};
    add_item(client, "a camera");
    add_item(client, "its lens");
    cart.lease().check();  // The inner unlocks did not give the lock up.
}

}  // namespace

int main() try {
    const auto client = example::connect();
    add_bundle(client);
    add_item(client, "a tripod");
} catch (const std::exception& error) {
    return example::report(error);
}
