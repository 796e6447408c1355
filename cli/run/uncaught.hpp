#pragma once

namespace postern {

// From now on, an exception that escapes any thread is printed to what is now standard error, and
// ends postern with status 125. The sandbox dies with it.
void report_uncaught_exceptions();

}  // namespace postern
