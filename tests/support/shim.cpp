// Runs a grid on one CPU thread: block after block, the threads of each as fibers that give way at barriers.

#include <setjmp.h>
#include <ucontext.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <vector>

using u64 = unsigned long long;
struct Index { unsigned x; };
struct Span { u64 start, end; };
struct Spans { const Span* spans; u64 count; };  // in ascending order, and apart

extern "C" {
Index threadIdx, blockIdx;
}

namespace {

struct Copy { int offset; u64 address; };
struct Pair { unsigned x, y; };
struct Product { int* sums; Pair first; unsigned second; };
struct Fiber {
    jmp_buf resume;
    std::vector<Copy> copies;
    Product product;  // that it waits for, if that has sums
    bool started, done;
};

constexpr int MOST_THREADS = 1024, STACK_BYTES = 256 * 1024;
Fiber fibers[MOST_THREADS];
jmp_buf scheduler;
void (*entry)(const void*);
const void* arguments;
alignas(16) char memory[48 * 1024], harmless[16];
int memory_bytes;
Spans inputs, outputs, tables;
char fault[200];

void* refuse(const char* what, long long where, int size) {
    if (!*fault)
        snprintf(fault, sizeof fault, "block %u, thread %u: %s (%d bytes at %#llx)", blockIdx.x, threadIdx.x, what,
                 size, where);
    return harmless;
}

void* checked(Spans allowed, u64 address, int size, const char* what) {
    if (address % size) return refuse("a misaligned access", address, size);
    const Span* end = allowed.spans + allowed.count;
    const Span* span = std::partition_point(allowed.spans, end, [&](Span span) { return span.end <= address; });
    return span < end && span->start <= address && address + size <= span->end ? (void*)address
                                                                               : refuse(what, address, size);
}

// Unlike swapcontext, these jumps make no system call.
void give_way() {
    if (!_setjmp(fibers[threadIdx.x].resume)) _longjmp(scheduler, 1);
}

void serve() {
    for (;; give_way()) {
        entry(arguments);
        fibers[threadIdx.x].done = true;
    }
}

void resume(Fiber& fiber) {
    if (_setjmp(scheduler)) return;
    if (fiber.started) _longjmp(fiber.resume, 1);
    fiber.started = true;
    static ucontext_t context;
    getcontext(&context);
    context.uc_stack = {new char[STACK_BYTES], 0, STACK_BYTES};
    makecontext(&context, serve, 0);
    setcontext(&context);
}

// Whether the lanes of a warp were waiting for a product, which they then have.
bool multiply(Fiber* lanes, int count) {
    const int waiting = std::count_if(lanes, lanes + count, [](const Fiber& lane) { return lane.product.sums; });
    if (0 < waiting && waiting < 32) refuse("a product that some lanes never reach", 0, 0);
    for (int lane = 0; lane < 32 && waiting == 32; ++lane)
        for (int i = 0; i < 4; ++i)
            for (int k = 0; k < 16; ++k) {
                const Pair rows = lanes[lane / 4 * 4 + k / 4].product.first;
                const unsigned column = lanes[(lane % 4 * 2 + i % 2) * 4 + k / 4].product.second;
                lanes[lane].product.sums[i] +=
                    (signed char)((i < 2 ? rows.x : rows.y) >> k % 4 * 8) * (unsigned char)(column >> k % 4 * 8);
            }
    for (int lane = 0; lane < count; ++lane) lanes[lane].product.sums = nullptr;
    return waiting;
}

void run_block(int threads) {
    memset(memory, 0xFF, memory_bytes);  // NaN at both float depths
    for (int thread = 0; thread < threads; ++thread) fibers[thread].done = false;
    for (int finished = 0; finished < threads;) {
        // Both orders, so that a missing barrier shows whichever thread it is that writes.
        const auto in_turn = [](int turn, int count) { return blockIdx.x % 2 ? count - 1 - turn : turn; };
        for (int warp = 0, warps = (threads + 31) / 32; warp < warps; ++warp) {
            const int first = 32 * in_turn(warp, warps), lanes = std::min(threads - first, 32);
            do {
                for (int lane = 0; lane < lanes; ++lane) {
                    threadIdx.x = first + in_turn(lane, lanes);
                    if (fibers[threadIdx.x].done) continue;
                    resume(fibers[threadIdx.x]);
                    finished += fibers[threadIdx.x].done;
                }
            } while (multiply(fibers + first, lanes));
        }
        if (0 < finished && finished < threads) refuse("a barrier that some threads never reach", 0, 0);
    }
}

}  // namespace

extern "C" {

void __syncthreads() { give_way(); }

void add_product(int* sums, Pair first, unsigned second) {
    fibers[threadIdx.x].product = {sums, first, second};
    give_way();
}

void* shared_address(int offset, int size) {
    if (offset % size) return refuse("a misaligned access to shared memory", offset, size);
    if (offset < 0 || offset + size > memory_bytes) return refuse("an access outside shared memory", offset, size);
    return memory + offset;
}

void* input_address(u64 address, int size) { return checked(inputs, address, size, "a read outside the inputs"); }
void* output_address(u64 address, int size) { return checked(outputs, address, size, "a write outside the target"); }
const void* table_address(u64 address, int size) { return checked(tables, address, size, "a read outside the tables"); }

// A copy lands as late as it may.
void start_copy(int offset, u64 address) { fibers[threadIdx.x].copies.push_back({offset, address}); }

void finish_copies() {
    for (Copy copy : fibers[threadIdx.x].copies)
        memcpy(shared_address(copy.offset, 16), input_address(copy.address, 16), 16);
    fibers[threadIdx.x].copies.clear();
}

// Gives the first fault, or "". `allowed` holds the inputs, the outputs and the tables.
const char* run_grid(void (*function)(const void*), const void* given, unsigned blocks, int threads, int shared_bytes,
                     const Spans* allowed) {
    entry = function, arguments = given, memory_bytes = shared_bytes, *fault = 0;
    inputs = allowed[0], outputs = allowed[1], tables = allowed[2];
    for (blockIdx.x = 0; blockIdx.x < blocks && !*fault; ++blockIdx.x) run_block(threads);
    return fault;
}
}
