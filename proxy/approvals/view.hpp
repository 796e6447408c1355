// A question or a grant as every front end shows it.
#pragma once

#include <string>
#include <vector>

#include "filters/approvals/model.hpp"

namespace postern::approvals {

class RuleWriter;
class WayFinder;

// All of its texts are printable.
struct Listed {
  std::string id;
  bool is_pending = false;
  Question about;
  std::string summary;
  std::vector<std::string> opens;    // What the grant has opened, or an answer for a time would.
  std::vector<std::string> answers;  // Of "once", "for" and "always": those that it can have.
  std::string rule;                  // What "always" would add,
  std::string why_no_rule;           // or else.
  std::vector<std::string> ways;     // The ways out that an answer would open, a line for each.
  bool is_once = false;
  Time expires;
  std::string user;
  std::string json;  // All of it, as one object. docs/reference/approvals.md lists the members.
};

// Without `rules` it has no rule, and without `ways` none of those.
Listed view_of(const Question& question, RuleWriter* rules, WayFinder* ways);
Listed view_of(const Answer& grant);

// The one that an answer has if the person names none.
Answer::Kind usual_answer_to(const Question& question);

}  // namespace postern::approvals
