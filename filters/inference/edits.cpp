#include "filters/inference/edits.hpp"

#include <algorithm>
#include <utility>

#include "base/json/scanner.hpp"
#include "base/text.hpp"

namespace postern::inference {
namespace {

using Splice = Splices::Splice;

// Turns edits into byte ranges. It recurses only along the edits' own paths.
class Locator {
 public:
  Locator(const Edits& edits, std::string_view text) : edits_(edits), text_(text) {}

  std::vector<Splice> locate() {
    const std::size_t root = text_.find('{');
    splices_.push_back({root + 1, root + 1, join(edits_.new_members, ",")});
    if (edit_children(root) && !edits_.new_members.empty()) splices_.front().text += ',';
    return std::move(splices_);
  }

 private:
  std::size_t offset_of(std::string_view part) const { return part.data() - text_.data(); }
  std::size_t start_of(const json::Child& child) const {
    return offset_of(child.key.empty() ? child.value : child.key);
  }

  // The first edit at or below the current path.
  auto next_edit() const {
    const auto edit = edits_.changes.lower_bound(path_);
    const bool is_below = edit != edits_.changes.end() && edit->first.size() >= path_.size() &&
                          std::equal(path_.begin(), path_.end(), edit->first.begin());
    return is_below ? &*edit : nullptr;
  }

  // Of the object or array that opens there. False if none is left.
  bool edit_children(std::size_t open) {
    bool has_kept = false;
    std::size_t last_end = open + 1;
    path_.push_back(0);
    bool takes_next_comma = false;
    json::for_each_child(text_.substr(open), text_[open], [&](const json::Child& child) {
      const std::size_t at = start_of(child);
      const std::size_t value = offset_of(child.value);
      const std::size_t end = value + child.value.size();
      if (std::exchange(takes_next_comma, false)) splices_.back().end = at;

      const auto* edit = next_edit();
      const bool is_removed = edit != nullptr && edit->first == path_ && !edit->second;
      if (is_removed) {
        // It takes one comma with it.
        splices_.push_back({has_kept ? last_end : at, end, ""});
        takes_next_comma = !has_kept;
      } else if (edit != nullptr && edit->first == path_) {
        splices_.push_back({value, end, *edit->second});
      } else if (edit != nullptr) {
        edit_children(value);
      }
      has_kept |= !is_removed;
      last_end = end;
      ++path_.back();
    });
    path_.pop_back();
    return has_kept;
  }

  const Edits& edits_;
  std::string_view text_;
  JsonPath path_;
  std::vector<Splice> splices_;
};

class Spliced final : public Body {
 public:
  Spliced(Body& source, const std::vector<Splice>& splices) : source_(source), splices_(splices) {}

  Result<Piece> take() override {
    while (true) {
      const Splice* splice = next_ < splices_.size() ? &splices_[next_] : nullptr;
      if (splice != nullptr && offset_ == splice->end) {
        ++next_;
        if (!splice->text.empty()) return Piece::of(splice->text);
        continue;
      }
      if (rest_.empty()) {
        auto piece = source_.take();
        if (!piece || !piece->has_bytes()) return piece;
        rest_ = piece->bytes;
      }
      if (splice == nullptr) return Piece::of(std::exchange(rest_, {}));
      if (offset_ < splice->start) return Piece::of(take_until(splice->start));
      take_until(splice->end);
    }
  }

 private:
  std::string_view take_until(std::size_t offset) {
    const std::string_view part = rest_.substr(0, offset - offset_);
    rest_.remove_prefix(part.size());
    offset_ += part.size();
    return part;
  }

  Body& source_;
  const std::vector<Splice>& splices_;
  std::size_t next_ = 0;
  std::size_t offset_ = 0;
  std::string_view rest_;
};

}  // namespace

void Edits::set(std::optional<std::size_t> index, std::string_view key, std::string json) {
  if (index) {
    changes[{*index}] = std::move(json);
  } else {
    new_members.push_back(json_string(key) + ":" + json);
  }
}

std::string edited_text(const Edits& edits, std::string_view text) {
  if (edits.empty()) return std::string(text);
  std::string edited;
  std::size_t at = 0;
  for (const Splice& splice : Locator(edits, text).locate()) {
    edited.append(text.substr(at, splice.start - at)).append(splice.text);
    at = splice.end;
  }
  return edited.append(text.substr(at));
}

Splices locate_edits(const Edits& edits, std::string_view text) {
  Splices splices{.edited_size = text.size()};
  if (!edits.empty()) splices.list = Locator(edits, text).locate();
  for (const Splice& splice : splices.list)
    splices.edited_size += splice.text.size() - (splice.end - splice.start);
  return splices;
}

void apply_edits(const Splices& splices, Attempt& attempt) {
  if (splices.list.empty()) return;
  attempt.edit_head().set_body_length(splices.edited_size);
  attempt.body().add<Spliced>(splices.list);
}

}  // namespace postern::inference
