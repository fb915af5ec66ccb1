#pragma once

// Where release 1.0 had this.
#include <redlock/callback.hpp>
