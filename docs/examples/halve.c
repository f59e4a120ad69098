// Runs halve.tile in its own memory, and judges results that came from elsewhere.
#include <stdio.h>
#include <stdlib.h>
#include <tiletest.h>

static TiletestReport *failure;

static void *need(void *handle) {
    if (!handle) {
        fputs(tiletest_report_text(failure, TILETEST_ERROR, NULL), stderr);
        exit(2);
    }
    return handle;
}

int main(void) {
    TiletestSession *session =
        need(tiletest_session_new((const char *[]){"--strict"}, 1, &failure));
    TiletestModule *module = need(tiletest_module_load_file("docs/examples/halve.tile", &failure));
    TiletestLaunch *launch = need(tiletest_launch_new(module, "halve", 3, 1, 1, &failure));

    float x[3] = {2, 4, 6}, out[3] = {0};
    const int64_t shape[] = {3};
    size_t x_buffer = tiletest_launch_add_buffer(launch, "x", "f32", 1, shape, x);
    size_t out_buffer = tiletest_launch_add_buffer(launch, "out", "f32", 1, shape, out);
    tiletest_launch_set_pointer(launch, 0, x_buffer, 0);
    tiletest_launch_set_pointer(launch, 1, out_buffer, 0);

    // `tiletest saved` repeats this launch.
    tiletest_report_free(tiletest_launch_save(launch, session, "saved", NULL));

    const float from_gpu[3] = {1, 2, 4};
    TiletestReport *report =
        tiletest_launch_judge(launch, session, (const void *[]){NULL, from_gpu});
    for (size_t i = 0; i < tiletest_report_count(report, TILETEST_DIVERGENCES); i++)
        printf("%s[%s] diverged\n",
               tiletest_report_field(report, TILETEST_DIVERGENCES, i, "buffer"),
               tiletest_report_field(report, TILETEST_DIVERGENCES, i, "first"));
    tiletest_report_free(report);

    report = tiletest_launch_run(launch, session);
    printf("status %d, out = %g %g %g\n", tiletest_report_status(report), out[0], out[1], out[2]);

    tiletest_report_free(report);
    tiletest_launch_free(launch);
    tiletest_module_free(module);
    tiletest_session_free(session);
}
