#include "health/holds.h"

#include "base/text.h"
#include "health/commands.h"
#include "health/incidents.h"

namespace gpuwitness::health {
namespace {

constexpr size_t kMaxEndedHolds = 256;

Result<std::vector<GpuReport>> select_gpus(const Context& context, const std::string& selector, bool all) {
  Report report = make_report(context.state, context.settings, context.now);
  if (selector.empty() == !all) return fail("give either --gpu or --all");
  if (all && report.gpus.empty()) return fail("the agent knows no GPU on this node");
  if (all) return std::move(report.gpus);
  return find_gpu(report, selector).map([](const GpuReport* gpu) { return std::vector{*gpu}; });
}

// Gives the holds that it has ended.
std::vector<Hold> end_holds(State& state, const OperatorNote& release,
                            const std::function<bool(const Hold&)>& matches) {
  std::vector<Hold> ended;
  std::ranges::copy_if(state.holds, std::back_inserter(ended), matches);
  std::erase_if(state.holds, matches);
  for (Hold& hold : ended) hold.release = release;
  state.ended_holds.insert(state.ended_holds.end(), ended.begin(), ended.end());
  keep_last(state.ended_holds, kMaxEndedHolds);
  return ended;
}

// After a release, for a GPU that was held. `gpu` is from before it.
std::optional<std::string> why_still_out(const State& state, const GpuReport& gpu) {
  if (!gpu.hold) return std::nullopt;
  if (std::ranges::count(state.holds, gpu.hold->id, &Hold::id) > 0)
    return fmt::format("has a hold of its own, by {}; release it with --gpu", gpu.hold->who_and_why());
  if (!gpu.kept_out_by.empty()) return "has a fault";
  if (gpu.awaits_test) return "waits for a load test";
  return std::nullopt;
}

}  // namespace

Result<CommandReply> hold_gpus(Context& context, const HoldGpus& command) {
  if (trim(command.note).empty()) return fail("a hold needs a --note, so that the next person knows why");
  const auto note = make_note(context, command.by, command.note, command.length);
  if (!note) return propagate(note);
  const auto gpus = select_gpus(context, command.gpu, command.all);
  if (!gpus) return propagate(gpus);

  std::vector<std::string> node_hold_ids = context.state.node_hold_ids.value_or(std::vector<std::string>());
  std::erase_if(node_hold_ids,
                [&](const std::string& id) { return std::ranges::count(context.state.holds, id, &Hold::id) == 0; });
  CommandReply reply;
  for (const GpuReport& gpu : *gpus) {
    const std::string gpu_label = gpu_name(gpu.index, gpu.pci);
    // A hold of the whole node must not cut short, or hide, someone's suspicion of one GPU.
    if (gpu.hold && command.all) {
      reply.warnings.push_back(fmt::format("{} keeps its hold by {}", gpu_label, gpu.hold->who_and_why()));
      continue;
    }
    if (gpu.hold) reply.warnings.push_back(fmt::format("this replaces the hold by {}", gpu.hold->who_and_why()));
    end_holds(context.state, *note, [&](const Hold& hold) { return hold.pci == gpu.pci; });
    const uint64_t hash = stable_hash(gpu.pci.text(), new_seed(context));
    reply.holds.push_back({*note, fmt::format("{:012x}", hash & 0xffffffffffff), gpu.pci, gpu.index, gpu.uuid});
    context.state.holds.push_back(reply.holds.back());
    node_hold_ids.push_back(reply.holds.back().id);
  }
  if (command.all) context.state.node_hold_ids = std::move(node_hold_ids);
  return reply;
}

Result<CommandReply> release_gpus(Context& context, const ReleaseGpus& command) {
  const auto note = make_note(context, command.by, command.note, std::nullopt);
  if (!note) return propagate(note);
  const auto gpus = select_gpus(context, command.gpu, command.all);
  if (!gpus) return propagate(gpus);

  // One command undoes one thing, so that the end of a maintenance frees no suspect GPU and skips no test.
  std::optional<std::vector<std::string>> node_hold_ids;
  if (command.all) node_hold_ids.swap(context.state.node_hold_ids);
  const bool ends_maintenance = node_hold_ids.has_value();
  CommandReply reply{.holds = end_holds(context.state, *note, [&](const Hold& hold) {
                       if (node_hold_ids) return std::ranges::count(*node_hold_ids, hold.id) > 0;
                       return command.all || hold.pci == gpus->front().pci;
                     })};
  if (ends_maintenance && reply.holds.empty()) reply.warnings.emplace_back("nothing was left of the hold of the node");
  const bool waives_tests = !ends_maintenance && reply.holds.empty();
  for (const GpuReport& gpu : *gpus) {
    if (gpu.awaits_test && waives_tests) {
      context.state.untested.erase(gpu.pci);
      reply.warnings.push_back(
          fmt::format("{} no longer waits for a load test, and has passed none", gpu_name(gpu.index, gpu.pci)));
    } else if (const auto why = why_still_out(context.state, gpu)) {
      reply.warnings.push_back(fmt::format("{} stays out of service, as it {}", gpu_name(gpu.index, gpu.pci), *why));
    }
  }
  if (reply.holds.empty() && reply.warnings.empty()) return fail("no such GPU is held; see gpuwitness status");
  return reply;
}

void update_holds(Context& context) {
  State& state = context.state;
  if (state.holds.empty()) return;
  for (Hold& hold : state.holds) {
    const auto device = hold.uuid.empty() ? state.slots.end() : std::ranges::find(state.slots, hold.uuid, &Slot::uuid);
    const Slot* slot = device != state.slots.end() ? &*device : find_slot(state, hold.pci);
    if (slot == nullptr) continue;
    hold.pci = slot->pci;
    hold.index = slot->index;
    if (hold.uuid.empty()) hold.uuid = slot->uuid;
  }
  end_holds(state, {.at = context.now.wall}, [&](const Hold& hold) { return !hold.is_in_force(context.now.wall); });
}

}  // namespace gpuwitness::health
