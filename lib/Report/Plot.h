// Draws a run's loss and metrics.

#ifndef ESPALIER_LIB_REPORT_PLOT_H
#define ESPALIER_LIB_REPORT_PLOT_H

#include "espalier/Training/Trainer.h"

namespace espalier::report {

/// An SVG document with a chart for the loss and one for each metric.
std::string plotHistory(std::span<const EpochRecord> history);

} // namespace espalier::report

#endif
