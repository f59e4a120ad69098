#file = #cuda_tile.di_file<"k.py" in "src">
#unit = #cuda_tile.di_compile_unit<file = #file>
#k = #cuda_tile.di_subprogram<file = #file, line = 1, name = "k", linkageName = "k", compileUnit = #unit, scopeLine = 2>
entry @k() {
  %inlined = make_token : token loc(#call)
  %named = make_token : token loc("name"("plain.py":3:4 to 5:6))
  %fused = make_token : token loc(fused<"why">["plain.py":1:1, #cuda_tile.di_loc<loc("k.py":6:7) in #k>])
  return loc(unknown)
} loc(#top)
#helper = #cuda_tile.di_subprogram<compileUnit = #unit, name = "helper", linkageName = "helper", file = #file, line = 20>
#block = #cuda_tile.di_lexical_block<scope = #helper, file = #file, line = 21>
#place = loc("k.py":22:8)
#inner = #cuda_tile.di_loc<#place in #block>
#top = #cuda_tile.di_loc<loc("k.py":1:0) in #k>
#call = loc(callsite(#inner at #top))
