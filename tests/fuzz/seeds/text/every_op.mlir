cuda_tile.module @kernels {
  global private constant @table alignment = 64 <i16: [1, -2]> : tile<2xi16>
  entry @every_op(%p: tile<ptr<f32>>, %n: tile<i32>) optimization_hints = <sm_100 = {num_cta_in_cga = 2, occupancy = 1}, sm_120 = {}> {
    %f = constant <f32: [1.5, -0.0, 1.0e-45, 0x7FC00001]> : tile<4xf32>
    %i = iota : tile<4xi32>
    %t = make_token : token
    %absf = absf %f : tile<4xf32>
    %ceil = ceil %f : tile<4xf32>
    %cos = cos %f : tile<4xf32>
    %cosh = cosh %f : tile<4xf32>
    %floor = floor %f : tile<4xf32>
    %log = log %f : tile<4xf32>
    %log2 = log2 %f : tile<4xf32>
    %negf = negf %f : tile<4xf32>
    %sin = sin %f : tile<4xf32>
    %sinh = sinh %f : tile<4xf32>
    %tan = tan %f : tile<4xf32>
    %exp = exp %f rounding<approx> : tile<4xf32>
    %tanh = tanh %f rounding<approx> : tile<4xf32>
    %exp2 = exp2 %f flush_to_zero : tile<4xf32>
    %rsqrt = rsqrt %f flush_to_zero : tile<4xf32>
    %sqrt = sqrt %f rounding<zero> flush_to_zero : tile<4xf32>
    %addf = addf %f, %cos rounding<negative_inf> : tile<4xf32>
    %subf = subf %f, %cos flush_to_zero : tile<4xf32>
    %mulf = mulf %f, %cos rounding<positive_inf> flush_to_zero : tile<4xf32>
    %divf = divf %f, %cos rounding<full> : tile<4xf32>
    %maxf = maxf %f, %cos flush_to_zero propagate_nan : tile<4xf32>
    %minf = minf %f, %cos propagate_nan : tile<4xf32>
    %remf = remf %f, %cos : tile<4xf32>
    %fpowf = fpowf %f, %cos : tile<4xf32>
    %atan2 = atan2 %f, %cos : tile<4xf32>
    %fma = fma %f, %cos, %sin rounding<zero> : tile<4xf32>
    %absi = absi %i : tile<4xi32>
    %negi = negi %i overflow<no_signed_wrap> : tile<4xi32>
    %addi = addi %i, %absi overflow<no_wrap> : tile<4xi32>
    %subi = subi %i, %absi overflow<no_unsigned_wrap> : tile<4xi32>
    %muli = muli %i, %absi : tile<4xi32>
    %shli = shli %i, %absi : tile<4xi32>
    %andi = andi %i, %absi : tile<4xi32>
    %ori = ori %i, %absi : tile<4xi32>
    %xori = xori %i, %absi : tile<4xi32>
    %maxi = maxi %i, %absi signed : tile<4xi32>
    %mini = mini %i, %absi unsigned : tile<4xi32>
    %remi = remi %i, %absi signed : tile<4xi32>
    %shri = shri %i, %absi unsigned : tile<4xi32>
    %divi = divi %i, %absi signed rounding<negative_inf> : tile<4xi32>
    %mulhii = mulhii %i, %absi : tile<4xi32>
    %cmpf = cmpf less_than unordered %f, %cos : tile<4xf32> -> tile<4xi1>
    %cmpi = cmpi not_equal %i, %absi, unsigned : tile<4xi32> -> tile<4xi1>
    %select = select %cmpf, %f, %cos : tile<4xi1>, tile<4xf32>
    %fpowi = fpowi %f, %i : tile<4xf32>, tile<4xi32>
    %bitcast = bitcast %f : tile<4xf32> -> tile<4xi32>
    %exti = exti %i signed : tile<4xi32> -> tile<4xi64>
    %trunci = trunci %i overflow<no_wrap> : tile<4xi32> -> tile<4xi8>
    %ftof = ftof %f rounding<nearest_away> : tile<4xf32> -> tile<4xtf32>
    %ftoi = ftoi %f unsigned saturating : tile<4xf32> -> tile<4xi32>
    %itof = itof %i signed : tile<4xi32> -> tile<4xf32>
    %int_to_ptr = int_to_ptr %exti : tile<4xi64> -> tile<4xptr<f32>>
    %ptr_to_int = ptr_to_int %int_to_ptr : tile<4xptr<f32>> -> tile<4xi64>
    %ptr_to_ptr = ptr_to_ptr %p : tile<ptr<f32>> -> tile<ptr<i8>>
    %ps = offset %int_to_ptr, %i : tile<4xptr<f32>>, tile<4xi32> -> tile<4xptr<f32>>
    %reshape = reshape %f : tile<4xf32> -> tile<1x4xf32>
    %q = broadcast %reshape : tile<1x4xf32> -> tile<4x4xf32>
    %permute = permute %q [1, 0] : tile<4x4xf32> -> tile<4x4xf32>
    %cat = cat %q, %permute dim = 1 : tile<4x4xf32>, tile<4x4xf32> -> tile<4x8xf32>
    %x, %y, %z = get_tile_block_id : tile<i32>
    %grid:3 = get_num_tile_blocks : tile<i32>
    %extract = extract %q[%x, %grid#1] : tile<4x4xf32> -> tile<2x2xf32>
    %insert = insert %extract, %q[%x, %y] : tile<2x2xf32>, tile<4x4xf32>
    %pack = pack %f : tile<4xf32> -> tile<16xi8>
    %unpack = unpack %pack : tile<16xi8> -> tile<32xi4>
    %get_global = get_global @table : tile<ptr<i16>>
    %alloca = alloca num_elem = 8, alignment = 16 global : tile<ptr<f32>>
    %mmaf = mmaf %q, %permute, %insert : tile<4x4xf32>, tile<4x4xf32>, tile<4x4xf32>
    %e = constant <f8E4M3FN: 0.5> : tile<32x32xf8E4M3FN>
    %acc = constant <f32: 0.0> : tile<32x32xf32>
    %rows = constant <f8E8M0FNU: 2.0> : tile<32x1xf8E8M0FNU>
    %columns = constant <f8E8M0FNU: 0.25> : tile<1x32xf8E8M0FNU>
    %scale = constant <fnv8E5M3FNU: 1.5> : tile<fnv8E5M3FNU>
    %bytes = constant <i8: [[1, -2], [3, -128]]> : tile<2x2xi8>
    %sums = constant <i32: 0> : tile<2x2xi32>
    %yes = constant <i1: true> : tile<i1>
    %fast = mmaf %e, %e, %acc fast_acc : tile<32x32xf8E4M3FN>, tile<32x32xf8E4M3FN>, tile<32x32xf32>
    %mmaf_scaled = mmaf_scaled %e, %e, %acc, %rows, %columns : tile<32x32xf8E4M3FN>, tile<32x32xf8E4M3FN>, tile<32x32xf32>, tile<32x1xf8E8M0FNU>, tile<1x32xf8E8M0FNU>
    %mmai = mmai %bytes, %bytes, %sums signed unsigned : tile<2x2xi8>, tile<2x2xi8>, tile<2x2xi32>
    %best:2 = reduce %f, %i dim = 0 identities = [0xFF800000 : f32, -1 : i32] : tile<4xf32>, tile<4xi32> -> tile<f32>, tile<i32> (%a: tile<f32>, %b: tile<f32>, %c: tile<i32>, %d: tile<i32>) {
      yield %a, %d : tile<f32>, tile<i32>
    }
    %scan = scan %i dim = 0 reverse = true identities = [0 : i32] : tile<4xi32> -> tile<4xi32> (%g: tile<i32>, %h: tile<i32>) {
      yield %g : tile<i32>
    }
    %for = for unsigned %k in (%x to %y, step %z) : tile<i32> iter_values(%carried = %f) -> (tile<4xf32>) {
      continue %carried : tile<4xf32>
    }
    %loop = loop iter_values(%left = %n) : tile<i32> -> tile<4xf32> {
      %if = if %yes -> (tile<i32>) {
        break %f : tile<4xf32>
      } else {
        yield %left : tile<i32>
      }
      continue %if : tile<i32>
    }
    %tensor = make_tensor_view %p, shape = [%n, 8], strides = [%x, 1] : tile<i32> -> tensor_view<?x8xf32, strides=[?,1]>
    %tiles = make_partition_view %tensor : partition_view<tile=(4x4), tensor_view<?x8xf32, strides=[?,1]>>
    %windows = make_strided_view %tensor : strided_view<tile=(4x4), traversal_strides=[2,2], padding_value = nan, tensor_view<?x8xf32, strides=[?,1]>, dim_map=[1, 0]>
    %gathered = make_gather_scatter_view %tensor : gather_scatter_view<tile=(4x4), padding_value = zero, tensor_view<?x8xf32, strides=[?,1]>, sparse_dim=0>
    %height, %width = get_tensor_shape %tensor : tensor_view<?x8xf32, strides=[?,1]> -> tile<i64>
    %down, %across = get_index_space_shape %tiles : partition_view<tile=(4x4), tensor_view<?x8xf32, strides=[?,1]>> -> tile<i32>
    %l1, %t1 = load_ptr_tko acquire device %ps, %cmpf, %f token = %t optimization_hints = <sm_100 = {latency = 3}> : tile<4xptr<f32>>, tile<4xi1>, tile<4xf32> -> tile<4xf32>, token
    %t2 = store_ptr_tko weak %ps, %l1, %cmpi token = %t1 : tile<4xptr<f32>>, tile<4xf32>, tile<4xi1> -> token
    %l3, %t3 = load_view_tko weak %gathered[%i, %y] : gather_scatter_view<tile=(4x4), padding_value = zero, tensor_view<?x8xf32, strides=[?,1]>, sparse_dim=0>, tile<4xi32>, tile<i32> -> tile<4x4xf32>, token
    %t4 = store_view_tko release sys %l3, %tiles[%x, %y] token = %t3 optimization_hints = <sm_100 = {allow_tma = false}> inbounds = [true, false] : tile<4x4xf32>, partition_view<tile=(4x4), tensor_view<?x8xf32, strides=[?,1]>>, tile<i32> -> token
    %l5, %t5 = atomic_rmw_tko acq_rel tl_blk %ps, addf, %f, %cmpf token = %t4 : tile<4xptr<f32>>, tile<4xf32>, tile<4xi1> -> tile<4xf32>, token
    %l6, %t6 = atomic_cas_tko relaxed device %ps, %f, %cos, %cmpf token = %t5 : tile<4xptr<f32>>, tile<4xf32>, tile<4xi1> -> tile<4xf32>, token
    %t7 = atomic_red_view_tko relaxed device %tiles[%x, %y], addf, %q token = %t6 : tile<4x4xf32>, partition_view<tile=(4x4), tensor_view<?x8xf32, strides=[?,1]>>, tile<i32> -> token
    %t8 = join_tokens %t2, %t7 : token
    %t9 = gdc_launch_dependents_tko token = %t8 -> token
    %t10 = gdc_wait_tko -> token
    %t11 = memory_fence_alias_tko %t10
    assert %cmpf, "\"caf\C3\A9\" \\" : tile<4xi1>
    %aligned = assume div_by<16, every 2 along 0>, %i : tile<4xi32>
    %runs = assume same_elements<[2]>, %i : tile<4xi32>
    %small = assume bounded<-1, ?>, %i : tile<4xi32>
    %t12 = print_tko "%d %f\n", %n, %f token = %t11 : tile<i32>, tile<4xf32> -> token
    return
  }
}
