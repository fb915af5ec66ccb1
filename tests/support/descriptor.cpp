#include "support/descriptor.hpp"

#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace redlock::test {

int checked(int result, const char* call) {
    if (result < 0) throw std::system_error{errno, std::generic_category(), call};
    return result;
}

Descriptor::~Descriptor() {
    if (fd_ >= 0) ::close(fd_);
}

}  // namespace redlock::test
