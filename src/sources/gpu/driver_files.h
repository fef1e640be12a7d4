#pragma once

#include <future>
#include <map>
#include <string>

#include "model/pci.h"

namespace gpuwitness::gpu {

// What /proc/driver/nvidia says. It still names a card that nvidia-smi cannot reach. Not thread-safe.
class DriverFiles {
 public:
  struct Card {
    std::string uuid;
    std::string model;
    std::optional<int> minor;
    bool excluded = false;  // by NVreg_ExcludedGpus
  };

  explicit DriverFiles(const std::string& host_root);

  // Empty unless the module is loaded.
  std::string version() const;
  // Whether there is a folder for the card.
  bool describes(const Pci& pci) const;
  // Each card's file is read once and on a thread of its own: it can block on the driver's lock, or log an error.
  Card card(const Pci& pci);
  // The card there may be another by the next time.
  void forget(const Pci& pci) { cards_.erase(pci); }

 private:
  std::string folder_;
  std::map<Pci, std::shared_future<Card>> cards_;
};

}  // namespace gpuwitness::gpu
