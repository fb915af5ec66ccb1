-- Returns the server's time in microseconds. The key only leads it to the lock's server.
--#include numbers
return now_us()
