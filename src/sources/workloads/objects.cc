#include "sources/workloads/objects.h"

#include <algorithm>

#include "base/json_text.h"
#include "base/text.h"

namespace gpuwitness::workloads {
namespace {

struct WireOwner : Owner {
  bool controller = false;
};
template <class F>
void fields(WireOwner& v, F& f) {
  f("kind", v.kind);
  f("name", v.name);
  f("controller", v.controller);
}

struct Annotations {
  std::string gpushare_index;
  std::string gpushare_assigned;
};
template <class F>
void fields(Annotations& v, F& f) {
  f("ALIYUN_COM_GPU_MEM_IDX", v.gpushare_index);
  f("ALIYUN_COM_GPU_MEM_ASSIGNED", v.gpushare_assigned);
}

struct WireMetadata {
  std::string uid;
  std::vector<WireOwner> owners;
  Annotations annotations;
};
template <class F>
void fields(WireMetadata& v, F& f) {
  f("uid", v.uid);
  f("ownerReferences", v.owners);
  f("annotations", v.annotations);
}

struct Object {
  WireMetadata metadata;
};
template <class F>
void fields(Object& v, F& f) {
  f("metadata", v.metadata);
}

}  // namespace

Result<Metadata> read_metadata(std::string_view object) {
  const auto read = from_json_text<Object>(object);
  if (!read) return propagate(read);
  const WireMetadata& wire = read->metadata;
  Metadata metadata{wire.uid};
  if (const auto found = std::ranges::find_if(wire.owners, &WireOwner::controller); found != wire.owners.end())
    metadata.controller = Owner{found->kind, found->name};
  if (wire.annotations.gpushare_assigned == "true")
    metadata.gpushare_index = parse_integer<int>(wire.annotations.gpushare_index);
  return metadata;
}

}  // namespace gpuwitness::workloads
