// Enclosures of matrix products. Each element is a sum, bounded as in sum.c; what that needs to
// know of its terms comes from further products, of their magnitudes, their radii and their signs.
#include "interp/enclose/bounds.h"
#include "interp/enclose/evaluator.h"

enum { LHS, RHS, ACC, LHS_SCALE, RHS_SCALE };
enum { ROWS_AT_ONCE = 8 }; // so that the products stay in the cache

typedef struct {
    const TtOp *op;
    const TtBoundsLoops *loops;
    TtProductJob job;
    size_t m;
    double *room; // for some rows of the products
} Multiplying;

// ---- The factors ----

static double *take(double **room, size_t count) {
    *room += count;
    return *room - count;
}

// Both ends of each lane go into the factor's own planes. An uncertain scale never gets here.
static void apply_scales(const TtEvaluator *evaluator, const Multiplying *product, int which,
                         size_t first, TtFactor *factor) {
    const TtEnclosure *scales =
        &evaluator->values[product->op->operands[which == LHS ? LHS_SCALE : RHS_SCALE]->id];
    size_t n = product->job.n, count = product->job.k * (which == LHS ? product->m : n);
    size_t covered = product->op->operands[which]->type->count / scales->count;
    for (size_t i = 0, lane = first; i < count; i++, lane++) {
        size_t at = which == LHS ? lane / covered : lane / n / covered * n + lane % n;
        double scale =
            tt_float_value(scales->element, tt_element_get(scales->element, scales->lanes, at));
        factor->middle[i] = (scale < 0 ? factor->bounds.high : factor->bounds.low)[i] * scale;
        factor->radius[i] = (scale < 0 ? factor->bounds.low : factor->bounds.high)[i] * scale;
    }
    factor->bounds = (TtBounds){factor->middle, factor->radius};
    factor->precision = product->job.working;
}

static bool load_factor(TtEvaluator *evaluator, Multiplying *product, int which, size_t batch) {
    TtProductJob *job = &product->job;
    TtFactor *factor = which == LHS ? &job->a : &job->b;
    TtEnclosure *tile = &evaluator->values[product->op->operands[which]->id];
    size_t k = job->k, lines = which == LHS ? product->m : job->n, first = batch * lines * k;
    TtBounds bounds = {tile->low, tile->uncertain ? tile->high : tile->low};
    if (batch == 0 && !tt_enclosure_bounds(evaluator->block, tile, &bounds))
        return false;
    *factor = (TtFactor){.bounds = {bounds.low + first, bounds.high + first},
                         .precision = tt_precision(tile->element),
                         .middle = (double *)bounds.low + first};
    if (tt_may_flush(evaluator->enclosing, product->op, tile->element))
        factor->flushed_below = factor->precision.least_normal;
    bool scaled = product->op->kind == TT_OP_MMAF_SCALED;
    if (tile->uncertain || factor->flushed_below > 0 || scaled) {
        factor->middle = take(&product->room, lines * k);
        factor->radius = take(&product->room, lines * k);
    }
    factor->sign = job->on_tensor_cores ? take(&product->room, lines * k) : NULL;
    factor->magnitude = take(&product->room, lines * k);
    factor->terms = take(&product->room, lines);
    factor->grain = take(&product->room, lines);
    factor->repeats = take(&product->room, lines);
    if (scaled)
        apply_scales(evaluator, product, which, first, factor);
    if (!(which == LHS ? product->loops->read_rows : product->loops->read_columns)(factor, lines,
                                                                                   k))
        factor->radius = NULL;
    if (tile->has_sets)
        factor->doubts = memset(take(&product->room, lines), 0, lines * sizeof(double));
    for (size_t i = 0; tile->has_sets && i < lines * k; i++) {
        const TtSet *set = tile->sets[first + i];
        factor->doubts[which == LHS ? i / k : i % lines] +=
            set && (set->has_nan || set->coarse || !isfinite(factor->magnitude[i]));
    }
    return true;
}

// The products for some rows from `first` on. `zeros` has as many lanes as each of them.
static TtResultRow multiply(const Multiplying *product, size_t first, size_t rows,
                            const double *zeros, double *room) {
    const TtFactor *a = &product->job.a, *b = &product->job.b;
    const TtSimd *simd = tt_simd(TT_PATH_FASTEST);
    size_t n = product->job.n, k = product->job.k, at = first * k;
    double *sums = take(&room, rows * n), *magnitudes = take(&room, rows * n);
    double *signs = take(&room, rows * n), *radii = take(&room, rows * n);
    TtResultRow row = {.products = sums, .magnitudes = magnitudes, .radii = zeros, .signs = signs};
    simd->matrix_f64(sums, a->middle + at, b->middle, zeros, rows, n, k, NULL);
    simd->matrix_f64(magnitudes, a->magnitude + at, b->magnitude, zeros, rows, n, k, NULL);
    if (a->sign)
        simd->matrix_f64(signs, a->sign + at, b->sign, zeros, rows, n, k, NULL);
    if (a->radius) {
        simd->matrix_f64(radii, a->radius + at, b->magnitude, zeros, rows, n, k, NULL);
        row.radii = radii;
    }
    if (b->radius) {
        simd->matrix_f64(radii, a->magnitude + at, b->radius, row.radii, rows, n, k, NULL);
        row.radii = radii;
    }
    return row;
}

// A coarse tensor core's errors would be absurd at the worst partial sums of any order. It takes
// the terms in order, a block at a time, so those are the sums that count.
static void find_peaks(const TtProductJob *job, size_t line, const double *acc, const double *zeros,
                       double *room) {
    const TtSimd *simd = tt_simd(TT_PATH_FASTEST);
    size_t n = job->n, k = job->k,
           length = k < (size_t)job->core.block ? k : (size_t)job->core.block;
    double *peaks = room, *sums = memcpy(room + n, acc, n * sizeof(double)), *sizes = room + 2 * n;
    for (size_t j = 0; j < n; j++)
        peaks[j] = fabs(acc[j]);
    for (size_t first = 0; first < k; first += length) {
        simd->matrix_f64(sums, job->a.middle + line * k + first, job->b.middle + first * n, sums, 1,
                         n, length, NULL);
        simd->matrix_f64(sizes, job->a.magnitude + line * k + first, job->b.magnitude + first * n,
                         zeros, 1, n, length, NULL);
        for (size_t j = 0; j < n; j++)
            peaks[j] = tt_max(peaks[j], tt_max(fabs(sums[j]), sizes[j]));
    }
}

// ---- The sums ----

// An infinity or a NaN among exact terms settles the sum. Nothing is known of other such lanes.
static bool enclose_odd_lane(TtBlock *block, const TtProductJob *job, const TtResultRow *row,
                             size_t line, TtEnclosure *result, const TtEnclosure *acc,
                             size_t lane) {
    size_t j = lane % job->n;
    const TtSet *from_acc = tt_enclosure_set(acc, lane);
    uint64_t own = tt_element_get(result->element, result->lanes, lane);
    bool doubtful =
        (job->a.doubts && job->a.doubts[line] > 0) || (job->b.doubts && job->b.doubts[j] > 0) ||
        (from_acc &&
         (from_acc->has_nan || from_acc->coarse || !isfinite(acc->high[lane] - acc->low[lane])));
    if (!doubtful && !isnan(result->low[lane]))
        return true;
    bool settled = !isfinite(row->magnitudes[j]) ||
                   (!isfinite(row->acc_own[j]) && row->magnitudes[j] < job->result.largest);
    bool fixed = !job->regroups && !job->on_tensor_cores && !(row->radii[j] > 0) &&
                 tt_enclosure_lane_is_exact(acc, lane);
    TtSetBuffer buffer;
    TtSet *set = tt_set_empty(&buffer);
    if (doubtful || !(fixed || (settled && !tt_float_is_finite(result->element, own))))
        tt_set_add_everything(set, result->element);
    // An infinity may meet a factor that is flushed, or otherwise zero.
    set->has_nan |= !isfinite(row->magnitudes[j]) && (job->a.radius || job->b.radius);
    tt_set_add_bits(set, result->element, own);
    return tt_enclosure_put(block, result, lane, set);
}

static bool enclose_rows(TtEvaluator *evaluator, const Multiplying *product, size_t batch,
                         size_t first, size_t rows) {
    TtEnclosure *result = &evaluator->values[product->op->results[0].id];
    TtEnclosure *acc = &evaluator->values[product->op->operands[ACC]->id];
    const TtProductJob *job = &product->job;
    size_t n = job->n, size = tt_format(result->element)->bytes;
    size_t start = (batch * product->m + first) * n;
    double *room = product->room, *zeros = take(&room, rows * n);
    double *own = take(&room, rows * n), *acc_own = take(&room, rows * n);
    double *peaks = take(&room, 3 * n);
    if (first == 0)
        memset(zeros, 0, rows * n * sizeof(double));
    tt_widen_lanes(own, (uint8_t *)result->lanes + start * size, result->element, rows * n);
    tt_widen_lanes(acc_own, (uint8_t *)acc->lanes + start * size, acc->element, rows * n);
    TtResultRow all = multiply(product, first, rows, zeros, room);
    for (size_t i = 0, lane = start; i < rows; i++, lane += n) {
        TtResultRow row = {.products = all.products + i * n,
                           .magnitudes = all.magnitudes + i * n,
                           .radii = all.radii + i * n,
                           .signs = all.signs + i * n,
                           .own = own + i * n,
                           .acc_own = acc_own + i * n,
                           .acc_low = acc->uncertain ? acc->low + lane : acc_own + i * n,
                           .acc_high = acc->uncertain ? acc->high + lane : acc_own + i * n,
                           .acc_deviation = acc->has_deviation ? acc->deviation + lane : zeros,
                           .low = result->low + lane,
                           .high = result->high + lane,
                           .deviation = result->deviation + lane};
        if (job->on_tensor_cores && job->core.aligned_bits < tt_format(TT_F32)->fraction_bits) {
            find_peaks(job, first + i, row.acc_own, zeros, peaks);
            row.peaks = peaks;
        }
        bool odd = product->loops->enclose_row(job, first + i, row) || job->a.doubts ||
                   job->b.doubts || acc->has_sets;
        for (size_t j = 0; odd && j < n; j++)
            if (!enclose_odd_lane(evaluator->block, job, &row, first + i, result, acc, lane + j))
                return false;
    }
    return tt_block_spend(evaluator->block, (int64_t)(rows * n * job->k / 2), product->op);
}

static bool enclose_batches(TtEvaluator *evaluator, Multiplying *product, size_t count) {
    size_t m = product->m, n = product->job.n, k = product->job.k;
    size_t rows = m < ROWS_AT_ONCE ? m : ROWS_AT_ONCE;
    double *room =
        tt_evaluator_scratch(evaluator, 4 * (m * k + k * n + m + n) + (7 * rows + 3) * n);
    bool ok = room != NULL;
    for (size_t batch = 0; ok && batch < count / (m * n); batch++) {
        product->room = room;
        ok = load_factor(evaluator, product, LHS, batch) &&
             load_factor(evaluator, product, RHS, batch);
        for (size_t first = 0; ok && first < m; first += rows)
            ok = enclose_rows(evaluator, product, batch, first, rows);
    }
    return ok;
}

// Integers have no rounding to allow for, and a change in one is no small change.
static bool enclose_integer_product(TtEvaluator *evaluator, const Multiplying *product) {
    const TtOp *op = product->op;
    TtEnclosure *result = &evaluator->values[op->results[0].id];
    size_t m = product->m, n = product->job.n, k = product->job.k;
    TtSetBuffer buffer;
    tt_set_add_everything(tt_set_empty(&buffer), result->element);
    for (size_t lane = 0; lane < result->count; lane++) {
        bool exact = tt_enclosure_lane_is_exact(&evaluator->values[op->operands[ACC]->id], lane);
        for (size_t i = 0; exact && i < k; i++)
            exact = tt_enclosure_lane_is_exact(&evaluator->values[op->operands[LHS]->id],
                                               lane / n * k + i) &&
                    tt_enclosure_lane_is_exact(&evaluator->values[op->operands[RHS]->id],
                                               (lane / (m * n) * k + i) * n + lane % n);
        if ((!exact && !tt_enclosure_widen(evaluator->block, result, lane, &buffer.set)) ||
            !tt_block_spend(evaluator->block, (int64_t)k, op))
            return false;
    }
    return true;
}

// The worst of the tensor cores that may compute the product, if any may. Scaled operands may be
// widened to bf16 first.
static bool find_coarsest_core(const TtEvaluator *evaluator, const TtOp *op, TtTensorCore *worst) {
    const TtEnclosing *enclosing = evaluator->enclosing;
    TtElement input = op->kind == TT_OP_MMAF ? op->operands[LHS]->type->element : TT_BF16;
    TtArch only = enclosing->profile->arch;
    bool found = false;
    for (TtArch arch = TT_ARCH_NONE + 1; arch < TT_ARCH_COUNT; arch++) {
        TtTensorCore core;
        bool may_run = arch == evaluator->block->run->options->arch ||
                       (tt_is_free(enclosing, TT_FREE_TENSOR_CORES) && (!only || arch == only));
        if (!may_run || !tt_tensor_core_find(arch, input, op->results->type->element, &core))
            continue;
        *worst = found ? *worst : core;
        worst->block = core.block < worst->block ? core.block : worst->block;
        if (core.aligned_bits < worst->aligned_bits)
            worst->aligned_bits = core.aligned_bits;
        if (core.result_bits < worst->result_bits)
            worst->result_bits = core.result_bits;
        found = true;
    }
    return found;
}

bool tt_enclose_matrix(TtEvaluator *evaluator, const TtOp *op) {
    TtEnclosure *result = &evaluator->values[op->results[0].id];
    const TtType *lhs = op->operands[LHS]->type, *type = op->results[0].type;
    size_t m = (size_t)type->shape[type->rank - 2], n = (size_t)type->shape[type->rank - 1];
    size_t k = (size_t)lhs->shape[type->rank - 1];
    Multiplying product = {op, evaluator->loops, {.n = n, .k = k}, .m = m};
    TtProductJob *job = &product.job;
    tt_enclosure_make_exact(result);
    bool scales_vary = false;
    for (uint32_t i = 0; i < op->operand_count; i++) {
        const TtEnclosure *operand = &evaluator->values[op->operands[i]->id];
        tt_enclosure_derive(result, operand);
        result->loose |= i != ACC && operand->uncertain;
        scales_vary |= i > ACC && operand->uncertain;
    }
    if (scales_vary)
        return tt_enclosure_make_unknown(evaluator->block, result);
    if (op->kind == TT_OP_MMAI)
        return !result->sources || enclose_integer_product(evaluator, &product);

    TtElement working = type->element == TT_F64 ? TT_F64 : TT_F32;
    job->working = tt_precision(working);
    job->result = tt_precision(type->element);
    job->regroups = tt_is_free(evaluator->enclosing, TT_FREE_SUM_ORDER);
    job->rounds_products = lhs->element == working;
    job->flushes = tt_may_flush(evaluator->enclosing, op, working);
    job->on_tensor_cores = find_coarsest_core(evaluator, op, &job->core);
    if (!result->sources && !job->regroups && !job->flushes &&
        !(job->on_tensor_cores && tt_is_free(evaluator->enclosing, TT_FREE_TENSOR_CORES)))
        return true;
    if (!tt_enclosure_open(evaluator->block, result) ||
        !enclose_batches(evaluator, &product, result->count))
        return false;
    result->has_deviation = true;
    tt_enclosure_settle(result);
    if (result->uncertain)
        tt_exercise(evaluator, result, op,
                    TT_FREE_SUM_ORDER | TT_FREE_SUBNORMALS |
                        (job->on_tensor_cores ? TT_FREE_TENSOR_CORES : 0));
    return true;
}
