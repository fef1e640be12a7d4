#include "outputs/common/samples.h"

#include <cmath>

#include "base/json_codec.h"

namespace gpuwitness::outputs {

Numbers::Numbers(const GpuReport& gpu) : pci(gpu.pci), uuid(gpu.uuid), throttling_(gpu.readings.throttling()) {
  for (const Field field : kAllFields) {
    const auto flag = gpu.readings.flag(field);
    values_[static_cast<size_t>(field)] = flag ? *flag : gpu.readings.number(field).value_or(NAN);
  }
}

std::optional<double> Numbers::operator[](Field field) const {
  const double value = values_[static_cast<size_t>(field)];
  return std::isnan(value) ? std::nullopt : std::optional(value);
}

std::optional<double> Numbers::slowed_by(ThrottleReason reason) const {
  if (!throttling_) return std::nullopt;
  return throttling_->has(reason) ? 1.0 : 0.0;
}

Sample sample_of(const Report& report) { return {report.at, {report.gpus.begin(), report.gpus.end()}}; }

// One sample at a time, as the whole tree would take a megabyte.
std::string samples_json(const Samples& samples) {
  std::vector<std::string> texts;
  for (const auto& sample : samples) {
    Json gpus = Json::object();
    for (const Numbers& gpu : sample->gpus) {
      for (const Field field : {Field::kPower, Field::kTemperature, Field::kSmClock})
        gpus[gpu.pci.text()][std::string(name(field))] = encode(gpu[field]);
    }
    texts.push_back(dump_json({{"at", encode(sample->at)}, {"gpus", std::move(gpus)}}));
  }
  return R"({"samples":[)" + join(texts, ",") + "]}";
}

}  // namespace gpuwitness::outputs
