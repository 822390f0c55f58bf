#include "tests/fuzz/nest.h"

#include <algorithm>

namespace taut::fuzz {

std::optional<int64_t> extent_of(const detail::StageData& stage, const Axis& loop) {
  for (const detail::Relation& relation : stage.relations) {
    if (const auto* fuse = std::get_if<detail::Fuse>(&relation)) {
      if (!fuse->fused.same_as(loop)) continue;
      const auto outer = extent_of(stage, fuse->outer);
      const auto inner = extent_of(stage, fuse->inner);
      return outer && inner ? std::optional(*outer * *inner) : std::nullopt;
    }
    const auto& split = std::get<detail::Split>(relation);
    if (loop.same_as(split.by == detail::Split::By::factor ? split.inner : split.outer)) {
      return split.by == detail::Split::By::factor || extent_of(stage, split.parent) ? std::optional(split.count)
                                                                                     : std::nullopt;
    }
    if (loop.same_as(split.outer) || loop.same_as(split.inner)) {
      const auto whole = extent_of(stage, split.parent);
      return whole ? std::optional((*whole + split.count - 1) / split.count) : std::nullopt;
    }
  }
  for (size_t d = 0; d < stage.formula.axes.size(); ++d) {
    if (stage.formula.axes[d].same_as(loop)) return stage.definition->shape[d].as_int();
  }
  for (const detail::ReduceRange& range : stage.formula.ranges()) {
    if (range.axis.same_as(loop)) return (range.end - range.begin).as_int();
  }
  return std::nullopt;
}

std::vector<Tensor> Nest::readers_of(const Tensor& tensor) const {
  const auto is_it = [&](const Tensor& source) { return source.shared() == tensor.shared(); };
  std::vector<Tensor> readers;
  for (const Tensor& stage : program_.stages) {
    if (std::ranges::any_of(data(stage).formula.sources(), is_it)) readers.push_back(stage);
  }
  return readers;
}

std::vector<Tensor> Nest::readers_past_inlining(const Tensor& tensor) const {
  std::vector<Tensor> readers;
  for (const Tensor& stage : readers_of(tensor)) {
    for (const Tensor& reader : data(stage).is_inlined() ? readers_past_inlining(stage) : std::vector{stage}) {
      if (!detail::contains(readers, reader)) readers.push_back(reader);
    }
  }
  return readers;
}

size_t Nest::loops_with_attachments(const Tensor& stage) const {
  size_t depth = 0;
  for (const Tensor& other : program_.stages) {
    const Site site = site_of(other);
    if (site.stage.same_as(stage)) depth = std::max(depth, site.depth);
  }
  return depth;
}

bool Nest::is_slid_over(const Tensor& stage) const {
  const auto is_in_stage = [&](const Site& site) { return site.stage.same_as(stage); };
  return std::ranges::any_of(program_.stages, [&](const Tensor& other) {
    return data(other).stored && std::ranges::any_of(sites_around(other), is_in_stage);
  });
}

Site Nest::site_of(const Tensor& stage) const {
  const detail::Placement& placement = data(stage).computed.value;
  if (placement.kind != detail::Placement::Kind::at) return {};
  for (const Tensor& host : program_.stages) {
    if (host.shared().get() != placement.stage) continue;
    if (const auto position = data(host).position_of(placement.loop)) return {host, *position + 1};
  }
  return {};
}

std::vector<Site> Nest::sites_down_to(Site site) const {
  std::vector<Site> sites;
  for (; site.stage.defined() && sites.size() < 100; site = site_of(site.stage)) {
    for (; site.depth > 0; --site.depth) sites.insert(sites.begin(), site);
  }
  return sites;
}

}  // namespace taut::fuzz
