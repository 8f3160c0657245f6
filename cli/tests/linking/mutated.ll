target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"

%struct.pair = type { i32, i32 }

@outside = external global i32, align 4
@limit = constant i32 77

declare i32 @helper(i32) nounwind

define i32 @imported(ptr %pairs, ptr %numbers, ptr %vectors, i32 %count) !dbg !10 {
  %wide = sext i32 %count to i64, !dbg !15
  %field = getelementptr inbounds %struct.pair, ptr %pairs, i64 %wide, i32 1, !dbg !15
  store i32 5, ptr %field, align 4, !tbaa !23, !dbg !15
  store float 1.0, ptr %numbers, align 4, !tbaa !24, !dbg !15
  %again = load i32, ptr %field, align 4, !tbaa !23, !dbg !15
  store <4 x i32> zeroinitializer, ptr %vectors, align 16, !dbg !15
  %first = call i32 @helper(i32 %again), !dbg !15
    #dbg_value(i32 %first, !14, !DIExpression(), !15)
  %second = call i32 @helper(i32 %again), !dbg !15
  call void asm sideeffect "nop", ""(), !dbg !15
  %next = add nsw i32 %count, 1, !dbg !15
  %grew = icmp sgt i32 %next, %count, !dbg !15
  %flag = zext i1 %grew to i32, !dbg !15
  %seen = load i32, ptr @outside, align 4, !dbg !15
  %most = load i32, ptr @limit, align 4, !dbg !15
  %a = mul i32 %first, %second, !dbg !15
  %b = xor i32 %a, %flag, !dbg !15
  %c = xor i32 %b, %seen, !dbg !15
  %d = sub i32 %c, %most, !dbg !15
  ret i32 %d, !dbg !15
}

define i32 @bystander(i32 %number) noinline {
  %result = udiv i32 %number, 3
  ret i32 %result
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2, !3, !4}
!llvm.ident = !{!5}

!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, producer: "a test", isOptimized: true, emissionKind: FullDebug)
!1 = !DIFile(filename: "mutated.c", directory: "/")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = !{i32 7, !"Dwarf Version", i32 4}
!4 = !{i32 8, !"PIC Level", i32 2}
!5 = !{!"one compiler"}
!10 = distinct !DISubprogram(name: "imported", file: !1, line: 3, type: !11, scopeLine: 3, spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !0, retainedNodes: !{!14})
!11 = !DISubroutineType(types: !{!12})
!12 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
!14 = !DILocalVariable(name: "first", scope: !10, file: !1, line: 4, type: !12)
!15 = !DILocation(line: 5, column: 9, scope: !10)
!20 = !{!"root"}
!21 = !{!"int", !20, i64 0}
!22 = !{!"float", !20, i64 0}
!23 = !{!21, !21, i64 0}
!24 = !{!22, !22, i64 0}
