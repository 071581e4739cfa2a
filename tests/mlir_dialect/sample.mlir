module attributes {acme.version = 3 : i32} {
  func.func private @sink(i32)
  func.func @loops(%n: index, %x: i32 {acme.role = "seed"}, %c: i1) -> (i32, i32) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %zero = arith.constant 0 : i32
    %two = arith.constant 2 : i32
    %r:2 = scf.for %i = %c0 to %n step %c1 iter_args(%a = %x, %b = %two) -> (i32, i32) {
      %same = arith.addi %a, %zero : i32
      %picked = scf.if %c -> (i32) {
        %double = arith.muli %same, %two : i32 loc("kernel.c":12:5)
        scf.yield %double : i32
      } else {
        %lo, %hi = arith.mului_extended %b, %b : i32
        %high = arith.addi %hi, %zero : i32
        scf.yield %high : i32
      }
      scf.yield %picked, %same : i32, i32
    }
    %u:2 = "acme.split"(%r#1) <{axis = 1 : i32}> {note = "a \22b\22", map = #acme.map<[1, 2]>, flag} : (i32) -> (!acme.token, i32)
    %sum = arith.addi %u#1, %zero overflow<nsw> : i32
    "acme.scope"(%u#0) ({
    ^bb0(%t: !acme.token):
      "acme.end"(%t) : (!acme.token) -> ()
    }, {
    }) : (!acme.token) -> ()
    return %r#0, %sum : i32, i32
  }
  func.func @jumps(%x: i32, %c: i1) -> i32 {
    cf.cond_br %c, ^head(%x : i32), ^head(%x : i32)
  ^exit:
    return %next : i32
  ^head(%v: i32):
    %next = arith.addi %v, %v : i32
    cf.cond_br %c, ^head(%next : i32), ^exit
  }
  func.func @constants() {
    %0 = arith.constant -0.0 : f32
    %1 = arith.constant 0.1 : f32
    %2 = arith.constant 0x7FC00001 : f32
    %3 = arith.constant 1.0 : f64
    %4 = arith.constant true
    %5 = arith.constant 170141183460469231731687303715884105727 : i128
    %6 = arith.constant dense<[1, 2]> : tensor<2xi8>
    %7 = arith.constant dense_resource<blob> : tensor<2xi8>
    return
  }
}
{-#
  dialect_resources: { builtin: { blob: "0x010000000102" } }
#-}
