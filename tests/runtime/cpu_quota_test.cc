// A container's quota, read from files laid out as Linux lays them out.
#include "runtime/cpu_quota.h"

#include "tests/support/files.h"

namespace taut::test {
namespace {

class CpuQuota : public InFolder {
 protected:
  void describe_process(const std::string& groups, const std::string& mounts) {
    write("proc/self/cgroup", groups);
    write("proc/self/mountinfo", "22 1 8:1 / / rw,relatime shared:1 - ext4 /dev/sda1 rw\n" + mounts);
  }

  void set_v1_quota(const std::string& folder, const std::string& time, const std::string& period) {
    write(folder + "/cpu.cfs_quota_us", time + "\n");
    write(folder + "/cpu.cfs_period_us", period + "\n");
  }

  std::optional<int64_t> quota() const { return detail::cpu_quota(path(".")); }

  const std::string v2_mount_ = "30 22 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n";
};

TEST_F(CpuQuota, IsTimeOverPeriodRoundedUp) {
  describe_process("0::/\n", v2_mount_);
  for (const auto& [text, cpus] :
       {std::pair{"200000 100000\n", 2}, {"250000 100000\n", 3}, {"1000 100000\n", 1}, {"200000 50000", 4}}) {
    write("sys/fs/cgroup/cpu.max", text);
    EXPECT_EQ(quota(), cpus) << text;
  }
}

TEST_F(CpuQuota, TheTightestOfTheGroupAndThoseAboveItCounts) {
  describe_process("0::/pods/a:1/job\n", v2_mount_);
  write("sys/fs/cgroup/pods/cpu.max", "800000 100000\n");
  write("sys/fs/cgroup/pods/a:1/cpu.max", "300000 100000\n");
  write("sys/fs/cgroup/pods/a:1/job/cpu.max", "max 100000\n");
  write("sys/fs/cgroup/pods/b/cpu.max", "100000 100000\n");
  EXPECT_EQ(quota(), 3);
  write("sys/fs/cgroup/pods/a:1/job/cpu.max", "200000 100000\n");
  EXPECT_EQ(quota(), 2);
}

TEST_F(CpuQuota, VersionOneIsReadWhereTheCpuControllerIsMounted) {
  describe_process("5:cpuset:/other\n4:cpu,cpuacct:/docker/f00\n0::/\n",
                   "31 22 0:27 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n"
                   "32 22 0:28 /docker/f00 /sys/fs/cgroup/cpu,cpuacct ro master:9 - cgroup cgroup rw,cpu,cpuacct\n"
                   "33 22 0:29 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n");
  set_v1_quota("sys/fs/cgroup/cpuset", "100000", "100000");
  set_v1_quota("sys/fs/cgroup/cpu,cpuacct", "-1", "100000");
  EXPECT_EQ(quota(), std::nullopt);
  set_v1_quota("sys/fs/cgroup/cpu,cpuacct", "100000", "50000");
  EXPECT_EQ(quota(), 2);
}

TEST_F(CpuQuota, AMountMayHaveSpacesInItsPaths) {
  describe_process("0::/my pods/a\n", "30 22 0:26 /my\\040pods /mnt/c\\040g rw - cgroup2 none rw\n");
  write("mnt/c g/a/cpu.max", "500000 100000\n");
  EXPECT_EQ(quota(), 5);
}

TEST_F(CpuQuota, AMountOfOtherGroupsSaysNothing) {
  write("sys/fs/cgroup/cpu.max", "100000 100000\n");
  describe_process("0::/pods2/a\n", "30 22 0:26 /pods /sys/fs/cgroup rw - cgroup2 cgroup2 rw\n");
  EXPECT_EQ(quota(), std::nullopt);
  describe_process("0::/../elsewhere\n", v2_mount_);
  EXPECT_EQ(quota(), std::nullopt);
}

TEST_F(CpuQuota, ThereIsNoneWhereTheFilesAreMissingOrMakeNoSense) {
  EXPECT_EQ(quota(), std::nullopt);
  describe_process("nonsense\n\n0::/\n", " - cgroup2\n1 2 - cgroup\n" + v2_mount_);
  for (const char* text : {"", "max 100000\n", "100000\n", "100000 0\n", "99999999999999999999 1\n", "1 2 3\n"}) {
    write("sys/fs/cgroup/cpu.max", text);
    EXPECT_EQ(quota(), std::nullopt) << text;
  }
}

}  // namespace
}  // namespace taut::test
