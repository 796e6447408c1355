#include "filters/credentials/filling.hpp"

#include <algorithm>

#include "filters/connection_admission.hpp"
#include "filters/whole_body.hpp"

namespace postern {
namespace {

// It keeps the snapshot alive, for another thread.
std::shared_ptr<const Grants> grants_of(const Call& call) {
  return {call.connection.snapshot, &call.workload.credentials};
}

std::vector<std::string> names_in(std::string_view text, Escaping place, const Grants& grants) {
  std::vector<std::string> names;
  for (const Placeholder& one : find_placeholders(text, place, grants)) {
    if (std::ranges::find(names, one.name) == names.end()) names.emplace_back(one.name);
    if (one.credential == nullptr) break;
  }
  return names;
}

Result<std::string> filled(const Substitution& uses, const Grants& grants, std::string_view bytes,
                           Escaping place, const Filling::Form& form) {
  if (form.coding == Coding::identity) return uses.fill(grants, bytes, place);
  const auto text = decode_whole(form.coding, bytes, form.limit);
  return text ? uses.fill(grants, *text, place) : text.error();
}

template <class T>
std::optional<T> take_if_done(std::optional<Computation<T>>& computation) {
  if (!computation || !computation->is_done()) return std::nullopt;
  std::optional<T> value(std::in_place, computation->take());
  computation.reset();
  return value;
}

}  // namespace

std::optional<Result<Substitution>> Filling::find_uses(const Call& call, std::string_view text,
                                                       Escaping place) {
  if (!names_ && text.size() > max_cheap_bytes) {
    names_.emplace(call.exchange, text.size(),
                   [own = std::string(text), place, grants = grants_of(call)] {
                     return names_in(own, place, *grants);
                   });
  }
  const auto names = names_ ? take_if_done(names_)
                            : std::optional(names_in(text, place, call.workload.credentials));
  if (!names) return std::nullopt;
  Substitution uses;
  for (const std::string& name : *names) {
    if (auto refusal = uses.add(call, name)) return Result<Substitution>(std::move(*refusal));
  }
  return Result<Substitution>(std::move(uses));
}

std::optional<Result<std::string>> Filling::fill(const Call& call, const Substitution& uses,
                                                 std::string_view bytes, Escaping place,
                                                 const Form& form) {
  if (form.weight <= max_cheap_bytes)
    return filled(uses, call.workload.credentials, bytes, place, form);
  if (!text_) {
    text_.emplace(call.exchange, 2 * form.weight,
                  [uses, grants = grants_of(call), own = std::string(bytes), place, form] {
                    return filled(uses, *grants, own, place, form);
                  });
  }
  return take_if_done(text_);
}

}  // namespace postern
