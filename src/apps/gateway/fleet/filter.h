// The words by which a person picks nodes from the fleet. Pure.
#pragma once

#include <set>

#include "apps/gateway/fleet/fleet.h"

namespace gpuwitness::gateway {

// A node must match every term. A term is a state, a kind of incident or an action in any language, a code such as
// "xid 79", or a word that is a whole part of a name, cluster, model or driver.
class Filter {
 public:
  explicit Filter(std::string_view text);

  bool empty() const { return terms_.empty(); }
  bool matches(const FleetNode& node) const;
  // An overview is enough for states and codes.
  Detail detail() const;

  // The terms about a node's present state, such as "silent"; and all the others.
  Filter states() const { return part(true); }
  Filter descriptions() const { return part(false); }

 private:
  struct Term {
    std::set<std::string> tags;  // such as "state.silent", "kind.xid" or "xid 79"; a node needs one of them
    std::string word;            // or this in its names; empty if only the tags count

    bool is_state() const { return !tags.empty() && tags.begin()->starts_with("state."); }
  };

  Filter() = default;
  Filter part(bool of_states) const;
  // Takes one term off the start of `text`, whose words each end in one space.
  static Term consume_term(std::string_view& text);

  std::vector<Term> terms_;
};

void keep_matching(Fleet& fleet, const Filter& filter);

}  // namespace gpuwitness::gateway
