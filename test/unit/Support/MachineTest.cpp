// The limits of control groups, from mock trees of /proc and /sys.

#include "espalier/Support/Machine.h"
#include "espalier/Support/Prefault.h"

#include "../Data/Scratch.h"

namespace espalier::testing {
namespace {

using Limits = std::pair<int64_t, int64_t>;
constexpr int64_t none = INT64_MAX;

Limits limitsIn(const Scratch &root) {
  GroupLimits limits = readGroupLimits(root.path);
  return {limits.cores, limits.bytes};
}

TEST(ControlGroups, FollowsTheAncestorsInVersion2) {
  Scratch root;
  EXPECT_EQ(limitsIn(root), Limits(none, none));
  root.write("proc/self/cgroup", "0::/jobs/job:7/step\n");
  root.write("proc/self/mountinfo",
             "20 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
             "30 20 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n");
  root.write("sys/fs/cgroup/jobs/job:7/step/cpu.max", "max 100000\n");
  root.write("sys/fs/cgroup/jobs/job:7/step/memory.max", "max\n");
  root.write("sys/fs/cgroup/other/cpu.max", "100000 100000\n");
  root.write("sys/fs/cgroup/other/memory.max", "1\n");
  EXPECT_EQ(limitsIn(root), Limits(none, none));
  root.write("sys/fs/cgroup/jobs/cpu.max", "250000 100000\n");
  root.write("sys/fs/cgroup/jobs/job:7/cpu.max", "400000 50000\n");
  root.write("sys/fs/cgroup/jobs/job:7/memory.max", "8000000000\n");
  root.write("sys/fs/cgroup/memory.max", "9000000000\n");
  EXPECT_EQ(limitsIn(root), Limits(3, 8000000000));
  root.write("sys/fs/cgroup/jobs/job:7/step/cpu.max", "1000 100000\n");
  root.write("sys/fs/cgroup/jobs/job:7/step/memory.max", "4096\n");
  EXPECT_EQ(limitsIn(root), Limits(1, 4096));
}

TEST(ControlGroups, GivesEachControllerOfVersion1ItsOwnGroup) {
  Scratch root;
  root.write("proc/self/cgroup",
             "5:cpuset:/c\n4:memory:/m/n\n3:cpu,cpuacct:/a/b\n0::/\n");
  root.write("proc/self/mountinfo",
             "31 30 0:27 / /g/set rw - cgroup cgroup rw,cpuset\n"
             "32 30 0:28 / /g/time rw - cgroup cgroup rw,cpu,cpuacct\n"
             "33 30 0:29 / /g/my\\040memory rw - cgroup cgroup rw,memory\n"
             "34 30 0:30 / /g/unified rw - cgroup2 cgroup2 rw\n");
  for (const char *group : {"set/a/", "time/a/", "time/a/b/"})
    root.write("g/" + std::string(group) + "cpu.cfs_period_us", "100000\n");
  root.write("g/set/a/cpu.cfs_quota_us", "100000\n");
  root.write("g/time/a/cpu.cfs_quota_us", "200000\n");
  root.write("g/time/a/b/cpu.cfs_quota_us", "-1\n");
  root.write("g/my memory/m/memory.limit_in_bytes", "5000\n");
  root.write("g/my memory/m/n/memory.limit_in_bytes", "9223372036854771712\n");
  EXPECT_EQ(limitsIn(root), Limits(2, 5000));
}

TEST(ControlGroups, StartsFromTheGroupThatAContainerMounts) {
  Scratch root;
  root.write("proc/self/cgroup", "4:memory:/docker/abc/inner\n");
  root.write("proc/self/mountinfo",
             "33 30 0:29 /docker/abc /g ro - cgroup cgroup rw,memory\n"
             "34 30 0:29 /docker/ab /h ro - cgroup cgroup rw,memory\n");
  root.write("h/memory.limit_in_bytes", "1\n");
  root.write("g/memory.limit_in_bytes", "7000\n");
  EXPECT_EQ(limitsIn(root), Limits(none, 7000));
  root.write("g/inner/memory.limit_in_bytes", "6000\n");
  EXPECT_EQ(limitsIn(root), Limits(none, 6000));
  root.write("g/memory.stat", "cache 0\nhierarchical_memory_limit 3000\n");
  EXPECT_EQ(limitsIn(root), Limits(none, 3000));
}

TEST(MemoryLimit, RefusesAnArrayBeforeItIsTouched) {
  std::vector<char> bytes;
  EXPECT_THROW(reserveLarge(bytes, memoryLimit() - 4096), std::bad_alloc);
  EXPECT_EQ(bytes.capacity(), 0U);
  resizeLarge(bytes, 8 << 20);
  EXPECT_EQ(bytes.size(), 8U << 20);
}

} // namespace
} // namespace espalier::testing
