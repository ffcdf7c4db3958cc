#include "worker.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <chrono>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <system_error>

#include "log_watcher.h"

namespace fairlap {

using nlohmann::json;

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ReadBack, version, device, precision, path, threads, tf32,
                                   warnings, libraries)

namespace {

std::filesystem::path folder(const char* variable) {
    const char* path = std::getenv(variable);
    if (!path) throw std::runtime_error(std::string(variable) + " is not set");
    return path;
}

constexpr std::uint64_t most_passes = 100'000;

// Reads a count and checks its range. The JSON library would silently turn any number into an int.
int count(const json& object, const std::string& name, std::uint64_t most = most_passes) {
    const json& value = object.at(name);
    if (!value.is_number_unsigned() || value.get<std::uint64_t>() > most)
        throw std::runtime_error(name + " is out of range");
    return value;
}

// A label becomes part of a file's name, so it may hold only letters and digits.
std::string label_of(const json& command) {
    const std::string label = command.at("label");
    if (label.empty() ||
        !std::ranges::all_of(label, [](unsigned char c) { return std::isalnum(c); }))
        throw std::runtime_error("label is out of range");
    return label;
}

void check_version(const json& job) {
    const int version =
        job.contains("protocol_version") ? count(job, "protocol_version", INT_MAX) : 1;
    if (version > protocol_version)
        throw std::runtime_error("the job uses version " + std::to_string(version) +
                                 " of the worker protocol, but this worker speaks only up to "
                                 "version " +
                                 std::to_string(protocol_version) +
                                 "; use the workloads/ folder that came with this Fairlap");
}

Job read_job() {
    const json job = json::parse(std::ifstream(folder("WORKER_OUT") / "job.json"));
    check_version(job);
    const Job read{
        .model = job.at("model"),
        .task = job.value("task", "inference"),
        .device = job.at("device"),
        .precision = job.at("precision"),
        .path = job.at("path"),
        .image_size = job.at("image_size").is_null() ? 0 : count(job, "image_size", INT_MAX),
        .batch = count(job, "batch", INT_MAX),
        .thinning = job.contains("thinning") ? count(job, "thinning") : 1,
        .host_inputs = job.value("host_inputs", false),
        .threads = count(job, "threads", INT_MAX),
        .settings = job.at("settings"),
        .parameters = job.value("parameters", json::object()),
    };
    if (!read.thinning) throw std::runtime_error("thinning is out of range");
    return read;
}

void reset_peak_memory() { std::ofstream("/proc/self/clear_refs") << 5; }

// This process's peak resident memory since the last reset; 0 where Linux does not tell it.
std::int64_t peak_memory_bytes() {
    std::ifstream status("/proc/self/status");
    std::int64_t kilobytes = 0;
    for (std::string word; status >> word;)
        if (word == "VmHWM:") status >> kilobytes;
    return kilobytes * 1024;
}

json allowed_cpus() {
#ifdef __linux__
    cpu_set_t set;
    if (sched_getaffinity(0, sizeof set, &set)) return nullptr;
    json cpus = json::array();
    for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu)
        if (CPU_ISSET(cpu, &set)) cpus.push_back(cpu);
    return cpus;
#else
    return nullptr;  // Only Linux pins a process to processors.
#endif
}

// Keeps stdout for replies and sends whatever else is printed to stderr.
class Channel {
public:
    Channel() : replies_(fdopen(dup(STDOUT_FILENO), "w")) { dup2(STDERR_FILENO, STDOUT_FILENO); }

    void reply(const std::string& event, json fields = json::object()) {
        fields["event"] = event;
        const std::string text = fields.dump(-1, ' ', true, json::error_handler_t::replace);
        std::fprintf(replies_, "\n@fairlap %s\n", text.c_str());
        std::fflush(replies_);
    }

    int fail(const char* status, const std::string& reason) {
        std::cerr << reason << '\n';
        reply("error", {{"status", status}, {"reason", reason}});
        return 1;
    }

private:
    std::FILE* replies_;
};

class Worker {
public:
    Worker(const Job& job, std::unique_ptr<Adapter> adapter)
        : job_(job), adapter_(std::move(adapter)) {
        record_ = {
            {"first_pass_s", time(1)}, {"warmup_s", json::array()}, {"turns", json::array()}};
    }

    json carry_out(const std::string& name, const json& command) {
        if (name == "warm") return warm(count(command, "passes"));
        if (name == "turn")
            return turn(count(command, "lead_in"), count(command, "timings"),
                        count(command, "depth"));
        if (name == "outputs") return outputs(label_of(command));
        if (name == "profile") return profile(count(command, "passes"));
        if (name == "finish") return finish();
        throw std::runtime_error("unknown command " + name);
    }

private:
    // Seconds that `depth` passes take, queued one behind the other.
    double time(int depth) {
        adapter_->mark_start();
        const auto start = std::chrono::steady_clock::now();
        for (int pass = 0; pass < depth; ++pass) adapter_->forward();
        adapter_->mark_end();
        adapter_->synchronize();
        return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    }

    json warm(int passes) {
        std::vector<double> seconds(passes);
        for (double& timing : seconds) timing = time(1);
        for (const double timing : seconds) record_["warmup_s"].push_back(timing);
        return {{"seconds", seconds}, {"sync_s", std::min({time(0), time(0), time(0)})}};
    }

    json turn(int lead_in, int timings, int depth) {
        reset_peak_memory();
        time(lead_in);
        const std::chrono::duration<double> began =
            std::chrono::steady_clock::now().time_since_epoch();
        std::vector<double> seconds(timings), device_seconds;
        for (double& timing : seconds) {
            timing = time(depth);
            if (const auto marked = adapter_->marked_seconds()) device_seconds.push_back(*marked);
        }
        json turn{{"depth", depth}, {"seconds", seconds}, {"began", began.count()}};
        if (!device_seconds.empty()) turn["device_seconds"] = device_seconds;
        record_["turns"].push_back(turn);
        peak_bytes_ = std::max(peak_bytes_, peak_memory_bytes());
        return json::object();
    }

    // No new pass is run for input a, so what is checked is the result of a pass that was timed.
    json outputs(const std::string& label) {
        const auto out = folder("WORKER_OUT");
        write_tensors(out / (label + "-a.safetensors"),
                      thinned(adapter_->outputs(), job_.thinning));
        if (!adapter_->outputs_cover_both_inputs()) {
            adapter_->load(job_.inputs("b"));
            time(1);
            write_tensors(out / (label + "-b.safetensors"),
                          thinned(adapter_->outputs(), job_.thinning));
            adapter_->load(job_.inputs("a"));
        }
        const ReadBack reported = adapter_->read_back();
        json read_back = reported;
        if (!reported.gpu_uuid.empty()) read_back["gpu_uuid"] = reported.gpu_uuid;
        return {{"read_back", read_back}, {"cpus", allowed_cpus()}};
    }

    json profile(int passes) {
        const Profile reported = adapter_->profile(passes);
        std::ofstream(folder("WORKER_OUT") / "profile.txt") << reported.report;
        json operators = json::array();
        for (const auto& [name, cost] : reported.operators)
            operators.push_back({{"name", name}, {"seconds", cost.first}, {"calls", cost.second}});
        return {{"trace", "profile.txt"}, {"operators", operators}};
    }

    json finish() {
        record_["peak_memory_bytes"] = peak_bytes_;
        std::ofstream file(folder("WORKER_OUT") / "run.json");
        if (!(file << record_).flush())
            throw std::system_error(errno, std::generic_category(), "cannot write run.json");
        return json::object();
    }

    Job job_;
    std::unique_ptr<Adapter> adapter_;
    json record_;
    std::int64_t peak_bytes_ = 0;
};

}  // namespace

Tensors Job::weights() const {
    return read_tensors(folder("WORKER_FIXTURE") / "weights.safetensors");
}

json Job::blueprint() const {
    return json::parse(std::ifstream(folder("WORKER_FIXTURE") / "layers.json"));
}

Tensors Job::inputs(const std::string& which) const {
    return read_tensors(folder("WORKER_FIXTURE") / ("inputs-" + which + ".safetensors"));
}

int serve(const std::function<std::unique_ptr<Adapter>(const Job&)>& make_adapter,
          const std::vector<std::string>& out_of_memory, const MisleadingError& misleading) {
    Channel channel;
    const LogWatcher log(misleading.logged);
    try {
        const Job job = read_job();
        Worker worker(job, make_adapter(job));
        channel.reply("ready", {{"protocol_version", protocol_version}});
        for (std::string line; std::getline(std::cin, line);) {
            const json command = json::parse(line);
            const std::string name = command.at("command");
            channel.reply(name, worker.carry_out(name, command));
            if (name == "finish") break;
        }
    } catch (const Unsupported& error) {
        return channel.fail("unsupported", error.what());
    } catch (const std::bad_alloc&) {
        return channel.fail("out_of_memory", "the worker ran out of memory");
    } catch (const std::exception& error) {
        std::string reason = error.what();
        if (!log.match().empty() && reason.find(misleading.thrown) != std::string::npos)
            reason = log.match();
        for (const std::string& sign : out_of_memory)
            if (reason.find(sign) != std::string::npos)
                return channel.fail("out_of_memory", "the device ran out of memory: " + reason);
        return channel.fail("failed", reason);
    }
    return 0;
}

}  // namespace fairlap
