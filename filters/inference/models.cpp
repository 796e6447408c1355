#include "filters/inference/models.hpp"

#include <algorithm>
#include <set>

#include <boost/json/value.hpp>

#include "base/json/json.hpp"
#include "base/json/write.hpp"
#include "base/text.hpp"
#include "filters/inference/gemini_body.hpp"

namespace postern::inference {
namespace {

constexpr std::size_t max_list_bytes = std::size_t{4} << 20;

boost::json::object description_of(std::string_view name, ModelApi api) {
  if (api == ModelApi::gemini_generate) {
    return {{"name", "models/" + std::string(model_id(name))},
            {"displayName", name},
            {"supportedGenerationMethods", boost::json::array{"generateContent", "countTokens"}}};
  }
  return {{"id", name},
          {"object", "model"},
          {"created", 0},
          {"owned_by", "postern"},
          {"type", "model"},
          {"display_name", name},
          {"created_at", "1970-01-01T00:00:00Z"}};
}

class ModelList {
 public:
  explicit ModelList(ModelApi api) : api_(api) {}

  void add(std::string_view name, boost::json::value description) {
    if (!names_.emplace(name).second) return;
    if (descriptions_.empty()) first_ = name;
    last_ = name;
    descriptions_.push_back(std::move(description));
  }

  void add_named_in(const Routes& routes) {
    for (const Route* route : routes) {
      if (!route->model.empty() && route->serves(route->model))
        add(route->model, description_of(route->model, api_));
      if (!route->models) continue;
      for (const Glob& glob : route->models->any) {
        if (is_plain_name(glob)) add(glob.pattern(), description_of(glob.pattern(), api_));
      }
    }
  }

  std::string text() const {
    if (api_ == ModelApi::gemini_generate)
      return json::serialize(boost::json::object{{"models", descriptions_}});
    return json::serialize(boost::json::object{{"object", "list"},
                                               {"data", descriptions_},
                                               {"has_more", false},
                                               {"first_id", first_},
                                               {"last_id", last_}});
  }

 private:
  ModelApi api_;
  std::set<std::string, std::less<>> names_;
  boost::json::array descriptions_;
  boost::json::value first_;
  boost::json::value last_;
};

class Merged final : public Body {
 public:
  Merged(Body& source, const Routes& routes, ModelApi api)
      : source_(source), routes_(routes), api_(api) {}

  Result<Piece> take() override {
    while (!is_sent_) {
      auto piece = source_.take();
      if (!piece || piece->kind == Piece::Kind::none_yet) return piece;
      if (piece->is_end()) return merge();
      text_ += piece->bytes;
      if (text_.size() > max_list_bytes)
        return Refusal{Reason::upstream_protocol, "the backend's list of models is over 4MiB"};
    }
    return Piece::end();
  }

 private:
  Result<Piece> merge() {
    const auto document = json::Document::parse(text_, "the backend's list of models");
    if (!document) return Refusal{Reason::upstream_protocol, document.error().message};
    ModelList list(api_);
    const bool is_gemini = api_ == ModelApi::gemini_generate;
    for (const json::Value model : document->root()[is_gemini ? "models" : "data"].items()) {
      const std::string_view name = is_gemini ? model_id(model["name"].text()) : model["id"].text();
      const auto serves = [&](const Route* route) {
        return route->model.empty() && route->serves(name);
      };
      if (!name.empty() && std::ranges::any_of(routes_, serves))
        list.add(name, json::copy_of(model));
    }
    list.add_named_in(routes_);
    is_sent_ = true;
    return Piece::of(text_ = list.text());
  }

  Body& source_;
  const Routes& routes_;
  ModelApi api_;
  std::string text_;
  bool is_sent_ = false;
};

}  // namespace

bool must_be_asked(const Route& route, ModelApi api) {
  return route.speaks(api) && route.model.empty() && !route.backend.is_mock &&
         (!route.models || !std::ranges::all_of(route.models->any, is_plain_name));
}

std::string describe_model(std::string_view name, ModelApi api) {
  return json::serialize(description_of(name, api));
}

std::string list_models(const Routes& routes, ModelApi api) {
  ModelList list(api);
  list.add_named_in(routes);
  return list.text();
}

void merge_models(const Routes& routes, ModelApi api, BodyPipe& list) {
  list.add<Merged>(routes, api);
}

}  // namespace postern::inference
