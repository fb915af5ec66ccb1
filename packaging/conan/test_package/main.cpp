#include <string_view>

#include <redlock/redlock.hpp>

// Succeeds if the library has the version in the argument, and its exception can be caught here.
// Making a client links all of the library and what it needs, and a bad URL reaches no server.
int main(int argc, char** argv) {
    if (argc != 2 || std::string_view{argv[1]} != redlock::version()) return 1;
    try {
        const redlock::Client client{"no-such-scheme://"};
    } catch (const redlock::Error& error) {
        return error.code() == redlock::Errc::invalid_argument ? 0 : 2;
    }
    return 3;
}
