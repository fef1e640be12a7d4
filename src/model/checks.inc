// One row for each check of the fabric and the host. They run, and are listed, in this order. The function is in
// health/host_checks. The last column says what becomes of an incident whose subject the function no longer lists.
//
//         Enumerator       Name               Function               If the subject is gone
HOST_CHECK(kSwitches,       "switches",        judge_switches,        kStaysOpen)
HOST_CHECK(kFabricManager,  "fabric_manager",  judge_fabric_manager,  kStaysOpen)
HOST_CHECK(kPcie,           "pcie",            judge_pcie_errors,     kStaysOpen)
HOST_CHECK(kInfiniband,     "infiniband",      judge_ports,           kStaysOpen)
HOST_CHECK(kPeermem,        "peermem",         judge_peermem,         kStaysOpen)
HOST_CHECK(kCpu,            "cpu",             judge_cpu,             kStaysOpen)
HOST_CHECK(kMemory,         "memory",          judge_memory,          kStaysOpen)
HOST_CHECK(kDisks,          "disks",           judge_disks,           kClosesAsObserved)
HOST_CHECK(kMounts,         "mounts",          judge_mounts,          kClosesAsObserved)
HOST_CHECK(kOpenFiles,      "open_files",      judge_open_files,      kStaysOpen)
HOST_CHECK(kStuckProcesses, "stuck_processes", judge_stuck_processes, kStaysOpen)
HOST_CHECK(kModules,        "modules",         judge_parts,           kClosesByOperator)
HOST_CHECK(kLibraries,      "libraries",       judge_parts,           kClosesByOperator)
HOST_CHECK(kSockets,        "sockets",         judge_parts,           kStaysOpen)
HOST_CHECK(kBmc,            "bmc",             judge_bmc,             kStaysOpen)
