// Reads a page of a package index, with curl, which knows the user's proxy and roots.
#pragma once

#include <string>
#include <vector>

namespace postern {

struct IndexPage {
  int status = 0;
  std::string text;
  std::string failure;  // Empty if the index answered, even that it has no such page.
};

// `roots` are files of certificates, to be tried where the usual ones do not fit. If `url` is not
// found, and there is a `listing`, the first page that this links to is read instead.
IndexPage read_index_page(const std::string& url, const std::string& listing,
                          const std::vector<std::string>& roots);

}  // namespace postern
