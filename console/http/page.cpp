#include "console/http/page.hpp"

#include <map>

namespace postern {

// tools/embed.py writes it.
std::map<std::string_view, std::string_view> embedded_page();

console::HttpReply console::page_file(std::string_view path) {
  static const auto files = embedded_page();
  const auto found =
      path.starts_with('/') ? files.find(path == "/" ? "index.html" : path.substr(1)) : files.end();
  if (found == files.end()) throw HttpError(404, "there is no such page");
  const auto& [name, content] = *found;
  return {200, std::string(content),
          name.ends_with(".js")    ? "text/javascript; charset=utf-8"
          : name.ends_with(".css") ? "text/css; charset=utf-8"
          : name.ends_with(".svg") ? "image/svg+xml"
                                   : "text/html; charset=utf-8"};
}

}  // namespace postern
