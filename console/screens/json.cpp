#include "console/screens/json.hpp"

#include <boost/json/value.hpp>

namespace postern::console {

boost::json::value json_list(const std::vector<std::string>& items) {
  boost::json::array list;
  for (const std::string& item : items) list.emplace_back(item);
  return list;
}

boost::json::object json_object_in(std::string_view text) {
  const auto document = json::Document::parse(text);
  if (!document || !document->root().is_object()) return {};
  return json::copy_of(document->root()).as_object();
}

boost::json::object json_instance(const Instance& instance) {
  return {{"id", instance.id},
          {"group", instance.group},
          {"place", instance.place()},
          {"server", instance.is_server},
          {"running", instance.is_running}};
}

}  // namespace postern::console
