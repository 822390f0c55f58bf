// A container with a quota of 2 CPUs still sees all 64 of its host. With 64 threads it would use up each period's time
// at once, and then stand still. Linux tells the quota in three steps, here in version 2 of its control groups:
//
//   /proc/self/cgroup                0::/pods/a                                   names the process's group
//   /proc/self/mountinfo             30 24 0:26 /pods /sys/fs/cgroup rw - cgroup2 says where /pods is mounted
//   /sys/fs/cgroup/a/cpu.max         200000 100000                                allows 200 ms in every 100 ms
//
// Version 1 has a hierarchy for each list of controllers, and keeps the two numbers in two files. A system may use
// both.
#include "runtime/cpu_quota.h"

#include <algorithm>
#include <charconv>
#include <fstream>
#include <string_view>
#include <vector>

namespace taut::detail {
namespace {

enum class CgroupVersion : uint8_t { v1, v2 };

// None if the file cannot be read.
std::vector<std::string> lines_in(const std::string& path) {
  std::ifstream file(path);
  std::vector<std::string> lines;
  for (std::string line; std::getline(file, line);) lines.push_back(line);
  return lines;
}

std::vector<std::string_view> fields_of(std::string_view text, char separator) {
  std::vector<std::string_view> fields;
  for (size_t end = 0; end != std::string_view::npos; text.remove_prefix(std::min(end + 1, text.size()))) {
    end = text.find(separator);
    fields.push_back(text.substr(0, end));
  }
  return fields;
}

// Whether a list such as "cpu,cpuacct" has the controller that enforces quotas.
bool lists_cpu(std::string_view controllers) { return std::ranges::count(fields_of(controllers, ','), "cpu") > 0; }

// mountinfo writes a space or a backslash in a path as three octal digits: "a\040b" is "a b".
std::string unescaped_path(std::string_view text) {
  std::string path;
  for (size_t i = 0; i < text.size(); ++i) {
    int code = static_cast<unsigned char>(text[i]);
    if (code == '\\' && i + 3 < text.size()) {
      std::from_chars(text.data() + i + 1, text.data() + i + 4, code, 8);
      i += 3;
    }
    path += static_cast<char>(code);
  }
  return path;
}

// The process's group, from the lines of /proc/self/cgroup: "4:cpu,cpuacct:/a" in version 1, and "0::/a" in version 2.
std::optional<std::string> own_group(const std::vector<std::string>& memberships, CgroupVersion version) {
  for (const std::string& line : memberships) {
    const std::vector<std::string_view> fields = fields_of(line, ':');
    if (fields.size() < 3 || !(version == CgroupVersion::v1 ? lists_cpu(fields[1]) : fields[1].empty())) continue;
    return line.substr(fields[0].size() + fields[1].size() + 2);  // The name may hold colons itself.
  }
  return std::nullopt;
}

// A group and those below it, shown as a folder.
struct CgroupMount {
  CgroupVersion version;
  std::string top_group, folder;
};

// A line of mountinfo has the top and the folder as its fourth and fifth fields, and ends with "- TYPE SOURCE OPTIONS".
std::optional<CgroupMount> as_cpu_mount(std::string_view line) {
  const size_t dash = line.find(" - cgroup");
  if (dash == std::string_view::npos) return std::nullopt;
  const auto head = fields_of(line.substr(0, dash), ' '), tail = fields_of(line.substr(dash + 3), ' ');
  const CgroupVersion version = tail.front() == "cgroup2" ? CgroupVersion::v2 : CgroupVersion::v1;
  if (head.size() < 5 || (version == CgroupVersion::v1 && !lists_cpu(tail.back()))) return std::nullopt;
  return CgroupMount{.version = version, .top_group = unescaped_path(head[3]), .folder = unescaped_path(head[4])};
}

// The folders of the group and of those above it, as far as the mount shows them. None if the group lies outside it.
std::vector<std::string> folders_down_to(const std::string& group, const CgroupMount& mount) {
  const std::string top = mount.top_group == "/" ? "" : mount.top_group;
  if (!(group + "/").starts_with(top + "/")) return {};
  std::vector<std::string> folders{mount.folder};
  for (const std::string_view name : fields_of(std::string_view(group).substr(top.size()), '/')) {
    if (name == "..") return {};
    if (!name.empty()) folders.push_back(folders.back() + "/" + std::string(name));
  }
  return folders;
}

// The positive numbers on a file's first line. "max" and "-1", which mean no quota, are left out.
std::vector<int64_t> positive_numbers_in(const std::string& path) {
  const std::vector<std::string> lines = lines_in(path);
  if (lines.empty()) return {};
  std::vector<int64_t> numbers;
  for (const std::string_view field : fields_of(lines.front(), ' ')) {
    int64_t number = 0;
    std::from_chars(field.data(), field.data() + field.size(), number);
    if (number > 0) numbers.push_back(number);
  }
  return numbers;
}

std::optional<int64_t> quota_in(const std::string& folder, CgroupVersion version) {
  const bool is_v1 = version == CgroupVersion::v1;
  const std::vector<int64_t> time = positive_numbers_in(folder + (is_v1 ? "/cpu.cfs_quota_us" : "/cpu.max"));
  if (time.size() != (is_v1 ? 1 : 2)) return std::nullopt;
  const std::vector<int64_t> period = is_v1 ? positive_numbers_in(folder + "/cpu.cfs_period_us") : time;
  if (period.empty()) return std::nullopt;
  return ((time.front() - 1) / period.back()) + 1;
}

}  // namespace

std::optional<int64_t> cpu_quota(const std::string& root) {
  const std::vector<std::string> memberships = lines_in(root + "/proc/self/cgroup");
  std::optional<int64_t> tightest;
  for (const std::string& line : lines_in(root + "/proc/self/mountinfo")) {
    const std::optional<CgroupMount> mount = as_cpu_mount(line);
    const std::optional<std::string> group = mount ? own_group(memberships, mount->version) : std::nullopt;
    if (!group) continue;
    for (const std::string& folder : folders_down_to(*group, *mount)) {
      const std::optional<int64_t> quota = quota_in(root + folder, mount->version);
      if (quota && (!tightest || *quota < *tightest)) tightest = quota;
    }
  }
  return tightest;
}

}  // namespace taut::detail
