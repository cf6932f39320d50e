dlac_add_library(dlac_report USES dlac_verify)

file(GLOB page CONFIGURE_DEPENDS page/*)
dlac_embed_text(dlac_report reportPageFiles ${page})
dlac_optimize_lightly(dlac_report)
