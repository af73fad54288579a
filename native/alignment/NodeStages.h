#pragma once

#include <cmath>
#include <variant>

#include "native/alignment/LossCall.h"
#include "native/alignment/Prepare.h"
#include "native/core/Elements.h"

// The stages (see core/Team.h) around the losses' row operators. A line is a frame of a sequence.
namespace aten_ops::native::alignment {

template <typename T>
C10_DEVICE T score_of(const NodeRows& scores, int64_t row, int label) {
  return DynamicDtype<T>::load(scores.data, row + label * scores.step, scores.dtype);
}

// Tells a row operator what it cannot see from a row. Where no row operator runs, because the
// scores are used as they are, it writes the record itself.
template <typename T>
struct TagNodes {
  LossCall call;

  int64_t lines() const { return call.all.count * call.all.frames; }
  int64_t width() const { return call.all.nodes_per_frame(); }

  template <typename Team>
  C10_DEVICE void operator()(Team& team, int64_t line) const {
    const int64_t b = line / call.all.frames;
    team.for_each(call.all.nodes_per_frame(), [&](int64_t u) {
      tag(b, static_cast<int>(line - b * call.all.frames), static_cast<int>(u));
    });
  }

  C10_DEVICE void tag(int64_t b, int t, int u) const {
    const Lattice& lattice = call.all.each[b];
    const bool is_node = t < lattice.frames && u <= lattice.labels;
    const int label = is_node ? call.all.labels_of(lattice)[u] : kPadding;
    if (call.tags != nullptr) {
      call.tags[call.nodes(b, t, u)] = label;
    } else if (call.grads == nullptr) {
      write_record(b, t, u, label);
    }
    if (call.scales != nullptr) {
      static_cast<T*>(call.scales)[call.nodes(b, t, u)] = is_node ? call.scale_of<T>(b) : 0;
    }
  }

 private:
  C10_DEVICE void write_record(int64_t b, int t, int u, int label) const {
    const Lattices& all = call.all;
    T* const record = call.record_of<T>(b, t, u);
    record[kTop] = record[kLogSum] = 0;
    if (all.is_transducer) {
      const int64_t row = all.scores.nodes(b, t, u);
      record[kBlank] = label == kPadding ? 0 : score_of<T>(all.scores, row, all.blank);
      record[kLabel] = label == kPadding ? 0 : score_of<T>(all.scores, row, label);
    }
  }
};

// CTC has so few nodes that a sequence's team tags them too, which saves a launch.
template <typename T>
struct PrepareAndTag : Prepare {
  TagNodes<T> nodes;

  template <typename Team>
  C10_DEVICE void operator()(Team& team, int64_t b) const {
    Prepare::operator()(team, b);
    team.for_each(all.frames, [&](int64_t t) { nodes.tag(b, static_cast<int>(t), 0); });
  }
};

// Subtracts the posteriors from a gradient that holds the scaled softmax, or else zeros.
template <typename T>
struct ScatterGradient {
  LossCall call;
  NodeRows gradient;
  bool has_softmax;  // which a transducer's row operator serves alone

  int64_t lines() const { return call.all.count * call.all.frames; }
  int64_t width() const { return std::min(call.all.most_cells, call.all.classes); }

  template <typename Team>
  C10_DEVICE void operator()(Team& team, int64_t line) const {
    const Lattices& all = call.all;
    const int64_t b = line / all.frames;
    const int t = static_cast<int>(line - b * all.frames);
    const Lattice lattice = all.each[b];
    const T scale = call.scale_of<T>(b);
    if (t >= lattice.frames || scale == 0) {
      return;
    }
    const auto place = [&](int64_t u, int label) {
      return gradient.nodes(b, t, u) + label * gradient.step;
    };
    const auto write = [&](int64_t u, int label, T softmax, T posterior) {
      DynamicDtype<T>::store(gradient.data, place(u, label), gradient.dtype,
                             softmax - scale * posterior);
    };
    if (all.is_transducer) {
      team.for_each(lattice.labels + 1, [&](int64_t u) {
        const T* const record = call.record_of<T>(b, t, static_cast<int>(u));
        // In the last cell, the blank stands for the label.
        write(u, all.labels_of(lattice)[u], 0, record[kLabel]);
        write(u, all.blank, 0, record[kBlank]);
      });
      return;
    }
    const T* const record = call.record_of<T>(b, t);
    const T* const posteriors = call.posteriors_of<T>(b, lattice, t);
    team.for_each(lattice.groups, [&](int64_t group) {
      const int label = all.class_of(lattice, group);
      T softmax = 0;
      if (gradient.dtype == c10::CppTypeToScalarType<T>::value) {
        softmax = static_cast<const T*>(gradient.data)[place(0, label)];
      } else if (has_softmax) {
        // What is there has been rounded to 16 bits.
        const T score = score_of<T>(all.scores, all.scores.nodes(b, t), label);
        softmax = scale * std::exp((score - record[kTop]) - record[kLogSum]);
      }
      write(0, label, softmax, std::isnan(scale) ? scale : posteriors[group]);
    });
  }
};

struct AnyStage {
  std::variant<Prepare, PrepareAndTag<float>, PrepareAndTag<double>, TagNodes<float>,
               TagNodes<double>, ScatterGradient<float>, ScatterGradient<double>>
      value;
};

}  // namespace aten_ops::native::alignment
