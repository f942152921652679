/* Prices call options by Monte Carlo, with no kernel of its own.
 *
 * Each path draws one of the strikes and a final price. The paths are sorted by strike, and each
 * strike's payoffs are reduced to their count, mean and variance. The host checks the means against
 * Black and Scholes's formula. */
#define OCLW_IMPLEMENTATION
#include "oclw.h"

#include <math.h>
#include <stdio.h>

enum { PATHS = 1 << 20, OPTIONS = 5, SEED = 2024 };

static const float spot = 100, rate = 0.03F, volatility = 0.25F; /* over one year */
static const float strikes[OPTIONS] = {80, 90, 100, 110, 120};

typedef struct {
    float count, mean, squares; /* the last sums the squared deviations from the mean */
} moments;

static const char *source =
    "typedef struct { float count, mean, squares; } moments;\n"
    "moments merge(moments a, moments b) {\n"
    "    float count = a.count + b.count, gap = b.mean - a.mean;\n"
    "    float share = count > 0 ? b.count / count : 0;\n"
    "    return (moments){count, a.mean + gap * share,\n"
    "                     a.squares + b.squares + gap * gap * a.count * share};\n"
    "}\n"
    "float payoff(float normal, float strike, float spot, float rate, float volatility) {\n"
    "    float price = spot * exp(rate - volatility * volatility / 2 + volatility * normal);\n"
    "    return exp(-rate) * fmax(price - strike, 0);\n"
    "}\n";

static double exact_price(double strike) {
    double d = (log(spot / strike) + rate) / volatility + volatility / 2;
    return (spot * erfc(-d / sqrt(2)) - strike * expf(-rate) * erfc((volatility - d) / sqrt(2))) /
           2;
}

int main(void) {
    static moments found[OPTIONS];
    oclw_runtime *rt = oclw_open(NULL);
    oclw_buffer *options = oclw_buffer_alloc(rt, PATHS * sizeof(cl_uint));
    oclw_buffer *payoffs = oclw_buffer_alloc(rt, PATHS * sizeof(float));
    oclw_buffer *offsets = oclw_buffer_alloc(rt, (OPTIONS + 1) * sizeof(cl_uint));
    oclw_arg table =
        oclw_array(oclw_buffer_wrap_const(rt, strikes, sizeof strikes), OCLW_TYPE_FLOAT);

    oclw_map(options, NULL, OCLW_TYPE_UINT, "oclw_random(p0, i) % p1",
             &(oclw_map_desc){.numbers = {OCLW_ARG(SEED), OCLW_ARG(OPTIONS)}});
    oclw_map(payoffs, options, OCLW_TYPE_UINT, "payoff(oclw_normal(p0, i), p1[x], p2, p3, p4)",
             &(oclw_map_desc){.numbers = {OCLW_ARG(SEED), table, OCLW_ARG(spot), OCLW_ARG(rate),
                                          OCLW_ARG(volatility)},
                              .source = source,
                              .result_type = OCLW_TYPE_FLOAT});

    /* The group-by: sort, find where each option's paths start, and reduce each segment. */
    oclw_sort(options, payoffs, OCLW_TYPE_UINT, &(oclw_sort_desc){.bit_count = 3});
    oclw_map(offsets, NULL, OCLW_TYPE_UINT, "oclw_lower_bound(p0, p0_count, i)",
             &(oclw_map_desc){.numbers = {oclw_array(options, OCLW_TYPE_UINT)}});
    oclw_reduce(oclw_buffer_wrap(rt, found, sizeof found), payoffs, OCLW_TYPE_FLOAT,
                &(oclw_reduce_desc){.combine = "merge(a, b)",
                                    .identity = "(moments){0, 0, 0}",
                                    .map = "(moments){1, x, 0}",
                                    .source = source,
                                    .result = {"moments", sizeof(moments)},
                                    .offsets = offsets});
    if (oclw_close(rt)) return 1;

    double paths = 0;
    bool right = true;
    for (int i = 0; i < OPTIONS; i++) {
        double error = sqrtf(found[i].squares) / found[i].count, exact = exact_price(strikes[i]);
        printf("monte_carlo: strike %3.0f costs %6.3f +- %.3f; the formula gives %6.3f\n",
               strikes[i], found[i].mean, error, exact);
        right &= error < 0.1 && fabs(found[i].mean - exact) < 4 * error;
        paths += found[i].count;
    }
    return !(right && paths == PATHS);
}
