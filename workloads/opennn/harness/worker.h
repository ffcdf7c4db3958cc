// The protocol and timing loop of a C++ worker. It mirrors workloads/harness and knows no
// framework.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <nlohmann/json.hpp>
#include <optional>
#include <stdexcept>

#include "tensors.h"

namespace fairlap {

// The newest version of the protocol that this harness speaks. See docs/protocol.md.
constexpr int protocol_version = 2;

// The framework cannot do this job here; the message says why.
struct Unsupported : std::runtime_error {
    using std::runtime_error::runtime_error;
};

struct Job {
    std::string model, task = "inference", device, precision, path;
    // Only every `thinning`th value along an output's last axis is checked.
    std::int64_t image_size = 0, batch = 0, thinning = 1;
    bool host_inputs = false;
    int threads = 0;
    nlohmann::json settings;
    // Any other values that the task sweeps over, by name.
    nlohmann::json parameters = nlohmann::json::object();

    Tensors weights() const;
    // The model's list of layers, from the fixture's layers.json.
    nlohmann::json blueprint() const;
    // One of the fixture's two inputs: "a" is timed, "b" only checked.
    Tensors inputs(const std::string& which) const;
};

// What the running framework says of itself. Never copy these from the job.
struct ReadBack {
    std::string version, device, precision, path;
    int threads = 0;
    bool tf32 = false;
    std::vector<std::string> warnings;
    // The numerical libraries that were loaded, and the compiler.
    std::map<std::string, std::string> libraries{};
    // Empty on a CPU, and where it is not known.
    std::string gpu_uuid{};
};

// What the framework's own profiler saw: each operator's seconds and calls, and a report in words.
struct Profile {
    std::map<std::string, std::pair<double, long>> operators;
    std::string report;
};

// Drives one framework. Its constructor takes a Job, and puts input "a" on the device.
class Adapter {
public:
    virtual ~Adapter() = default;
    virtual void load(const Tensors& inputs) = 0;
    // Starts one pass. This is the timed callable.
    virtual void forward() = 0;
    virtual void synchronize() = 0;
    // These queue an event before and behind a timing's passes, on a device that has its own clock.
    virtual void mark_start() {}
    virtual void mark_end() {}
    // The time between those two events, once the device has been synchronised.
    virtual std::optional<double> marked_seconds() { return std::nullopt; }
    // A host copy of what the latest pass returned. In training, it gives what the check of the
    // first steps needs, in the form that workloads/harness/training.py defines.
    virtual Tensors outputs() = 0;
    // Whether `outputs` goes through both inputs by itself, as it does in training. Otherwise the
    // harness runs a pass on input "b" and asks for the outputs again.
    virtual bool outputs_cover_both_inputs() const { return false; }
    virtual ReadBack read_back() = 0;
    virtual Profile profile(int /*passes*/) { throw Unsupported("the adapter has no profiler"); }
};

// An error that a framework throws in the place of the real one, which it only writes to std::cerr.
struct MisleadingError {
    // Words in the message that is thrown, and in the line that has the real cause.
    std::string thrown, logged;
};

// Runs one job to its end and gives the exit code. An error whose message holds one of
// `out_of_memory` is reported as that.
int serve(const std::function<std::unique_ptr<Adapter>(const Job&)>& make_adapter,
          const std::vector<std::string>& out_of_memory = {},
          const MisleadingError& misleading = {});

}  // namespace fairlap
