// The repositories that `init --repo` names.
#pragma once

#include "sandbox/project/draft.hpp"

namespace postern {

struct RepositoryName {
  std::string owner;
  std::string name;

  // OWNER/NAME, or a URL that ends so. Throws std::runtime_error.
  static RepositoryName parse(std::string_view given);
};

void add_repository(const RepositoryName& repository, Draft& draft);

}  // namespace postern
