!scalar = !cuda_tile.tile<i32>
#hints = #cuda_tile.optimization_hints<sm_100 = {occupancy = 2 : i32}>
"builtin.module"() ({
  "cuda_tile.module"() <{producer = "test", sym_name = "m"}> ({
    "cuda_tile.global"() <{alignment = 8 : i64, constant, sym_name = "g", symbol_visibility = #cuda_tile.symbol_visibility<private>, value = dense<[1, 2]> : !cuda_tile.tile<2xi32>}> : () -> ()
    "cuda_tile.entry"() <{arg_attrs = [{}], function_type = (!scalar) -> (), optimization_hints = #hints, sym_name = "k"}> ({
    ^bb0(%n: !scalar):
      %c = "cuda_tile.constant"() <{value = dense<"0x0000803F00000040"> : !cuda_tile.tile<2xf32>}> : () -> !cuda_tile.tile<2xf32>
      %p = "cuda_tile.get_global"() <{name = @g}> : () -> !cuda_tile.tile<!cuda_tile.ptr<i32>>
      %v:2 = "cuda_tile.load_ptr_tko"(%p, %n) <{memory_ordering_semantics = 1 : i32, memory_scope = 1 : i32, operandSegmentSizes = array<i32: 1, 0, 1, 0>}> : (!cuda_tile.tile<ptr<i32>>, !scalar) -> (!scalar, !cuda_tile.token)
      %s = "cuda_tile.for"(%n, %n, %n, %c) <{unsignedCmp}> ({
      ^bb0(%i: !scalar, %a: !cuda_tile.tile<2xf32>):
        %b = "cuda_tile.addf"(%a, %c) <{flush_to_zero, rounding_mode = #cuda_tile.rounding<zero>}> {note = [unit, #other.thing<"x">]} : (!cuda_tile.tile<2xf32>, !cuda_tile.tile<2xf32>) -> !cuda_tile.tile<2xf32>
        "cuda_tile.continue"(%b) : (!cuda_tile.tile<2xf32>) -> ()
      }) : (!scalar, !scalar, !scalar, !cuda_tile.tile<2xf32>) -> !cuda_tile.tile<2xf32>
      "cuda_tile.return"() : () -> ()
    }) : () -> ()
  }) : () -> ()
}) : () -> ()
