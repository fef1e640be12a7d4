#include "cli/fleet_setup.h"

#include "platform/os/files.h"

namespace gpuwitness::cli {

OptionList with_prometheus_options(std::initializer_list<const Option*> more) {
  OptionList options = {&opt::kPrometheus,       &opt::kPrometheusTokenFile, &opt::kPrometheusHeadersFile,
                        &opt::kPrometheusCaFile, &opt::kPrometheusCertFile,  &opt::kPrometheusKeyFile,
                        &opt::kClusterLabels};
  options.insert(options.begin(), more);
  options.insert(options.end(), {&opt::kConfig, &opt::kLogLevel});
  return options;
}

Result<gateway::ClusterLabels> cluster_labels(const Arguments& arguments) {
  if (!arguments.is_set(opt::kClusterLabels)) return gateway::ClusterLabels();
  return gateway::ClusterLabels::make(arguments.list(opt::kClusterLabels));
}

Result<gateway::Prometheus> prometheus_from(const Arguments& arguments) {
  constexpr size_t kMaxUrlFileBytes = 64 << 10;
  const std::string given = arguments.text(opt::kPrometheus);
  const auto text = given.starts_with('@') ? os::read_secret(given.substr(1), kMaxUrlFileBytes) : given;
  const auto url = text.and_then(net::parse_url);
  if (!url) return fail("prometheus: {}", url.error().message);
  const auto labels = cluster_labels(arguments);
  if (!labels) return propagate(labels);
  gateway::Prometheus prometheus{.url = *url,
                                 .token_file = arguments.text(opt::kPrometheusTokenFile),
                                 .headers_file = arguments.text(opt::kPrometheusHeadersFile),
                                 .ca_file = arguments.text(opt::kPrometheusCaFile),
                                 .cert_file = arguments.text(opt::kPrometheusCertFile),
                                 .key_file = arguments.text(opt::kPrometheusKeyFile),
                                 .cluster_labels = *labels};
  if (const auto checked = prometheus.check(); !checked) return fail("prometheus: {}", checked.error().message);
  return prometheus;
}

}  // namespace gpuwitness::cli
