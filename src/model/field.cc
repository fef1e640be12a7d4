#include "model/field.h"

namespace gpuwitness {

const FieldInfo& field_info(Field field) {
  using enum FieldInfo::Unit;
  using enum FieldInfo::Group;
  using enum FieldInfo::ChangePolicy;
  using enum FieldInfo::Presence;
  static constexpr FieldInfo kTable[] = {
#define READING(id, name, ...) {__VA_ARGS__},
#include "model/field_table.inc"
#undef READING
  };
  return kTable[static_cast<size_t>(field)];
}

bool depends_on_mode(Field field, Field mode) {
  using enum FieldInfo::Group;
  const FieldInfo::Group group = field_info(field).group;
  if (mode == Field::kMigMode) return group == kLoad || group == kMemory || group == kRowRemap;
  if (mode == Field::kEccMode) return group == kEccErrors || group == kRowRemap || group == kRetiredPages;
  return false;
}

}  // namespace gpuwitness
