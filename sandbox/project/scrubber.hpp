// Takes secrets out of the user's instructions and settings, before a sandbox gets them.
#pragma once

#include <string>
#include <vector>

#include "config/settings.hpp"

namespace postern {

// Such as `apiKey` or GITHUB_TOKEN.
bool is_name_of_secret(std::string_view name);
// Such as `.env` or `id_rsa`.
bool is_file_of_secrets(std::string_view name);

class Scrubber {
 public:
  // It knows the secrets of these credentials' variables and files, and of every variable of this
  // process that has a secret's name.
  explicit Scrubber(const Settings& settings);

  // Without those, and without what has the shape of a key, a token or a password.
  std::string scrub(std::string text) const;

 private:
  std::vector<std::string> known_;
};

}  // namespace postern
