cuda_tile.module @m {
  entry @k(%0: tile<ptr<i32>>, %1: tile<i32>) note = "a" optimization_hints = #cuda_tile.optimization_hints<sm_120 = {occupancy = 2}> {
    %2 = constant <f32: 1.0, -inf, 0.10000000149011612, nan> : tile<4xf32>
    %3 = constant <f8e4m3fn: 56, 192> : tile<2xf8e4m3fn>
    %4 = addi %1, %1 overflow nsw : tile<i32>
    %5 = divi %1, %4 signed rounding positive_inf : tile<i32>
    %6 = negi %5 {overflow = 1} : tile<i32>
    %7 = tanh %2 {rounding_mode = 4} : tile<4xf32>
    %11 = reduce %7 dim=0 identities=[-inf] : tile<4xf32> -> tile<f32> {
    ^bb0(%8: tile<f32>, %9: tile<f32>):
      yield %8 : tile<f32>
    }
    %12 = make_token : token
    %13, %14 = atomic_rmw_tko relaxed device %0, %1, %12 {mode = 3} : tile<ptr<i32>>, tile<i32>, token -> tile<i32>, token
    %15, %16 = atomic_cas_tko relaxed device %0, %1, %4 token=%14 : tile<ptr<i32>>, tile<i32>, tile<i32>, token -> tile<i32>, token
    %17 = print_tko "\u{e9}\r%d", %1, %16 : tile<i32>, token
    %18 = make_tensor_view %0, shape = [], strides = [] : tensor_view<xi32, strides=[]>
    cuda_tile.loop {
      break
    }
    return
  }
}
