#include "tests/pooling/harness.h"
#include "tests/pooling/random_cases.h"
#include "tests/support/contexts.h"

namespace tarn::test {
namespace {

TARN_CONTEXT_SUITE(PoolingRandom, every_context_name());

void check_family(const Context& context, Family family, std::size_t count) {
  check_cases(context, count, count / 50, [&](std::size_t index) { return make_random_case(family, index); });
}

TEST_P(PoolingRandom, Common) { check_family(context(), Family::Common, 800); }
TEST_P(PoolingRandom, AnyWindow) { check_family(context(), Family::AnyWindow, 500); }
TEST_P(PoolingRandom, Line) { check_family(context(), Family::Line, 250); }
TEST_P(PoolingRandom, Volume) { check_family(context(), Family::Volume, 250); }
TEST_P(PoolingRandom, Global) { check_family(context(), Family::Global, 400); }
TEST_P(PoolingRandom, Adaptive) { check_family(context(), Family::Adaptive, 300); }
TEST_P(PoolingRandom, LargeWindow) { check_family(context(), Family::LargeWindow, 250); }
TEST_P(PoolingRandom, HugeWindow) { check_family(context(), Family::HugeWindow, 100); }
TEST_P(PoolingRandom, ManySmallPlanes) { check_family(context(), Family::ManySmallPlanes, 200); }
TEST_P(PoolingRandom, WidePlanes) { check_family(context(), Family::WidePlanes, 100); }
TEST_P(PoolingRandom, Sparse) { check_family(context(), Family::Sparse, 200); }

}  // namespace
}  // namespace tarn::test
